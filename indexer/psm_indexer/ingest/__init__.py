"""Bringing a collection into line with its source."""
