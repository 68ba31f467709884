"""Fits as tables, arrays and maps."""
