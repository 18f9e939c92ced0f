"""The `psm` object that every document carries: its schema, its mapping, and what a model predicts for it."""
