"""The search where the stored Gram matrix does not serve as it is, and the rates behind its costs."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import nnls

from benchmarks.timing import duration, heading, row, timed
from benchmarks.workloads import HEADLINE, OTHERS, planted, read
from nearspan import Index
from nearspan.core.control import Control
from nearspan.core.options import FAMILIES, IndexOptions
from nearspan.indexes.gram import Gram
from nearspan.search.audit import Audit
from nearspan.search.costs import RATES
from nearspan.search.rules import Activity
from nearspan.search.task import Task


def awkward(seed: int) -> None:
    """Each kind of awkward vector's time, over that of ordinary ones: the same mixtures with noise at 30 dB."""
    heading("Points, family, k", "Ordinary", "3% missing", "Rounded mixtures", "Rounded points")
    rng = np.random.default_rng(seed)
    uniform, spectra = rng.random((5000, 120)), read("usgs498")["points"].astype(np.float64)
    for name, points, k in (("5,000 x 120 uniform", uniform, 2), ("usgs498", spectra, 3)):
        index = Index(points)
        ordinary, exact = (planted(points, 100, k, np.random.default_rng(seed), noise)[0] for noise in (10**-1.5, 0))
        for family in FAMILIES:
            query = partial(index.query, k=k, family=family, time_limit=None, threads=1)
            plain, ratios = timed(partial(query, ordinary), 0.1)[0], []
            gaps = np.where(rng.random(ordinary.shape) < 0.03, np.nan, ordinary)
            for vectors in (gaps, exact.round(4), points[:100].round(4)):
                seconds, fits = timed(partial(query, vectors), 0.1)
                assert (fits.status == "optimal").all()
                ratios.append(f"{seconds / plain:.1f}")
            row(f"{name}, {family}, {k}", duration(plain / 100), *ratios)


def rates(seed: int) -> None:
    """Fit the rates of `search/costs.py`, so that each workload's counted work comes nearest to its time."""
    shares = []
    for load in HEADLINE + OTHERS:
        points, queries = load.load(seed)
        for limit in (np.inf, 0):
            gram, some = Gram.build(points, IndexOptions(), limit, Control()), queries[: 200 if limit else 3]
            task, audit = Task(some, load.family, load.k, np.ones(len(some))), Audit(guard=0)
            gram.search(task)
            seconds = gram.search(replace(task, audit=audit)).seconds.sum()
            shares.append(np.append(audit.work_on, len(some) * points.size) / (seconds * 1e9))
    factors = nnls(np.array(shares), np.ones(len(shares)))[0]
    heading("Activity", "Rate", "Fitted", "Largest share of a workload's time")
    for activity in Activity:
        largest = max(share[activity] for share in shares)
        row(activity.name, RATES[activity], f"{RATES[activity] * factors[activity]:.2f}", f"{largest:.0%}")
