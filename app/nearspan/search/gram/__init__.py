"""Gram matrices, their rows, and the tables stored beside them."""
