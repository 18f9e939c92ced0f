"""Generators of candidate meanings, one a file. Each is a pure function of the tokens, and none removes text."""
