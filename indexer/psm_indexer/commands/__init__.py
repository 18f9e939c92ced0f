"""The commands that read collections and corpora."""
