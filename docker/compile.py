"""Compile the search for this processor into Numba's cache, so that the services do not each do so as they start."""

import numpy as np

from nearspan import Index

points = np.random.default_rng(0).random((500, 8))
for kind in ("gram", "graph"):
    print(f"Preparing the {kind} search. On a new processor or version this takes a minute or two.", flush=True)
    Index(points, kind=kind).query(points[:2] + 0.1, k=3, family="simplex")
