"""Building documents, writing them, and switching to another model."""
