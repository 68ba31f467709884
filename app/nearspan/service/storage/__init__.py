"""The data directory, which is the truth, and the caches in front of it."""
