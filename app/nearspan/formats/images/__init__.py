"""Image cubes and spectral libraries."""
