"""Every kind compiles before any clock starts, and needs no folder that it can write."""

import os
import subprocess
import sys

QUERIES = """
import numpy as np
from numba.core.dispatcher import Dispatcher
from nearspan import Index
from nearspan.offline import nearest_segments
from nearspan.service.jobs.builds import warm_up

warm_up()
compile = Dispatcher.compile
Dispatcher.compile = lambda self, signature: print(self.py_func.__name__, signature) or compile(self, signature)
rng = np.random.default_rng(0)
for dtype in (np.float64, np.float32):
    points, vectors = rng.random((1500, 12)).astype(dtype), rng.random((70, 12))
    gaps, groups = np.where(np.eye(70, 12), np.nan, vectors), np.arange(1500) % 9
    for kind in ("gram", "graph"):
        index = Index(points, groups=groups, kind=kind)
        for family in ("subspace", "simplex"):
            index.query(gaps[:20], 2, family, exclude=[3], top=2)
            index.query(np.asfortranarray(vectors), 3, family, include=[3], one_per_group=True, time_limit=0.001)
            index.query(members=[1], k=2, family=family, intercept=True, by_size=True, total_time_limit=1)
    for family, k, n in (("simplex", 2, 40), ("cone", 1, 1500), ("flat", 1, 1500), ("subspace", 3, 12)):
        Index(points[:n], kind="induced", family=family, k=k).query(vectors)
    Index(points[:30]).select(vectors, 4), Index(points[:10]).select(np.asfortranarray(vectors[:2]), 4)
    Index(points[:40], groups=groups[:40]).query(gaps[:20], 2, "flat", uncertainty=True, top=2, intercept=True)
    Index(points[:40]).query(vectors[0], 1, "cone", uncertainty=True)
    nearest_segments(points, vectors[:2])
"""


def test_nothing_compiles_after_warming_up():
    run = subprocess.run([sys.executable, "-c", QUERIES], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stdout) == (0, ""), run.stderr


def test_kernels_need_no_cache():
    """Numba is offered only a cache locator that never applies, as when no folder can be written."""
    program = """
import numpy as np
from numba.core.caching import NullCache
import nearspan.indexes.gram, nearspan.indexes.graph, nearspan.indexes.induced
from nearspan.indexes.orthogonal import dot
from nearspan.search.driver.batch import solve
assert isinstance(dot._cache, NullCache) and isinstance(solve._cache, NullCache)
assert dot(np.ones(3), np.ones(3)) == 3
"""
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
