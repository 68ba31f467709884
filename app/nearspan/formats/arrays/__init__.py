"""Bare arrays of numbers: NumPy and MATLAB files."""
