"""The exact search, on arrays. `docs/algorithm.md` explains it."""
