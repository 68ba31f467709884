"""Scans that finish a node with two or three places left."""
