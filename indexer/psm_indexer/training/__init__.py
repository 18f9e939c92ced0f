"""From the documents in the engine to a new model."""
