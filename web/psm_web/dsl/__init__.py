"""What of the engine's own search API is passed on, and within which bounds."""
