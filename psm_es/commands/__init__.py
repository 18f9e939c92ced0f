"""The commands that search, and what all commands share."""
