"""Words from tags, captions and queries."""
