"""Indices that the user owns: checking one, adding our field, and taking it away."""
