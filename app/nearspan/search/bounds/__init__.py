"""Bounds that close a node, or leave it few needed points."""
