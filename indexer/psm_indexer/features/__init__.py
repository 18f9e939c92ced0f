"""From an image's location to its embedding: reading, fetching, encoding, and the cache."""
