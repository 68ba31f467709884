"""Bounds on the weights: the box that a fit must lie in."""
