"""The exact search beside its peers and beside its own plain scan."""

import shutil
from dataclasses import replace
from functools import partial
from math import comb

import numpy as np

from benchmarks.peers import PEERS
from benchmarks.timing import duration, fastest, heading, row, timed
from benchmarks.workloads import HEADLINE, OTHERS, Workload
from nearspan import Index
from nearspan.core.arrays import Floats, Ints
from nearspan.core.control import Control
from nearspan.core.options import IndexOptions
from nearspan.indexes.gram import Gram
from nearspan.indexes.pools import search_pools
from nearspan.search.rules import ANGLES, BEAM
from nearspan.search.task import Task


def refit(points: Floats, queries: Floats, load: Workload, chosen: Ints) -> Floats:
    """The distances of the best weights on a peer's choices."""
    return search_pools(points, Task(queries, load.family, load.k, np.full(len(queries), np.inf)), chosen).distance[
        :, 0
    ]


def beside_peers(seed: int) -> None:
    heading("Data, family, k", "nearspan, proven", "Peer", "Peer's time", "Peer is optimal", "nearspan is")
    for load in HEADLINE:
        points, queries = load.load(seed)
        index = Index(points)
        seconds, fits = timed(partial(index.query, queries, load.k, load.family, time_limit=None, threads=1))
        assert (fits.status == "optimal").all()
        ours = seconds / len(queries)
        for name in load.peers:
            if name == "R leaps" and not shutil.which("Rscript"):
                row(load.name, duration(ours), name, "R is not installed", "", "")
                continue
            solver, most = PEERS[name]
            some = queries[:most]
            seconds, chosen = fastest(partial(solver, points, some, load.k))
            optimal = np.mean(refit(points, some, load, chosen) <= fits.distance[:most] * (1 + 1e-6))
            ratio = seconds / len(some) / ours
            verdict = f"{ratio:,.{int(ratio < 100)}f}x faster" if ratio >= 1 else f"{1 / ratio:.1f}x its time"
            row(load.name, duration(ours), name, duration(seconds / len(some)), f"{optimal:.0%}", verdict)


def beside_plain_scan(seed: int) -> None:
    """The plain scan visits every set, as pairs in float64 or as triples of angles, whichever is faster."""
    heading("Data, family, k", "n x d", "Time", "Plain scan", "Scan / search")
    for load in HEADLINE + OTHERS:
        points, queries = load.load(seed)
        task = Task(queries, load.family, load.k, np.full(len(queries), np.inf))
        gram = Gram.build(points, IndexOptions(), np.inf, Control())
        seconds, found = timed(partial(gram.search, task), 0.5)
        ours = seconds / len(queries)
        # Scans are cut off at ten times the search's time for the same vector, and then count as that.
        some = Task(queries[:50], load.family, load.k, 10 * found.seconds[:50] + 0.01)
        scans = [timed(partial(gram.search, replace(some, rules=rules)), 0.2)[1] for rules in (0, ANGLES | BEAM)]
        plain = min(scans, key=lambda scan: scan.seconds.sum())
        ratio = plain.seconds.sum() / found.seconds[:50].sum()
        above = "over " if plain.status.any() else ""
        size = "{} x {}".format(*points.shape)
        row(
            load.name,
            size,
            duration(ours),
            above + duration(ratio * ours),
            f"{above}{ratio:.2f}" if ratio < 2 else f"{above}{ratio:.0f}",
        )


def scan_rates(seed: int) -> None:
    """Whole queries on Gaussian points with signed weights, where no relaxation helps."""
    heading("n", "Pairs in float64", "Pairs of stored angles", "Triples of angles")
    for n in (500, 2000, 8000):
        points, queries = Workload(f"gaussian {n}x8", "subspace", 2, 16).load(seed)
        gram, rates = Gram.build(points, IndexOptions(), np.inf, Control()), []
        for k, rules in ((2, 0), (2, ANGLES), (3, ANGLES | BEAM)):
            some = queries[: 2 if k == 3 else None]
            task = Task(some, "subspace", k, np.full(len(some), np.inf), rules=rules)
            rates.append(len(some) * comb(n, k) / timed(partial(gram.search, task), 0.5)[0])
        row(f"{n:,}", *(f"{rate / 1e9:.1f} G/s" for rate in rates))
