"""Collect a web site's images with the words around them. `run.py` is the way in."""
