"""The exact search beside its peers and beside its own plain scan."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.peers import PEERS, NotInstalled
from benchmarks.timing import duration, heading, in_turns, once, row, timed
from benchmarks.workloads import CONTENTS, HEADLINE, OTHERS, Workload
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
    """The times, and then the ratios as the README gives them."""
    heading("Data, family, k", "nearspan, proven", "Peer", "Peer's time")
    ratios = []
    for load in HEADLINE:
        (points, queries), (name,) = load.load(seed), load.peers
        query = partial(Index(points).query, queries, load.k, load.family, time_limit=None, threads=1)
        fits, (solver, most) = query(), PEERS[name]
        assert (fits.status == "optimal").all()
        job = f"{load.k} of {len(points):,} {CONTENTS.get(load.data, 'spectra')}, {load.family}"
        some = queries[:most]
        try:
            (ours, _), (seconds, chosen) = in_turns([partial(once, query), partial(solver, points, some, load.k)])
        except NotInstalled:
            row(load.name, duration(timed(query)[0] / len(queries)), name, "not installed")
            ratios.append((job, name, "", "not installed"))
            continue
        optimal = np.mean(refit(points, some, load, chosen) <= fits.distance[:most] * (1 + 1e-6))
        ours, theirs = ours / len(queries), seconds / len(some)
        ratio = theirs / ours
        row(load.name, duration(ours), name, duration(theirs))
        ratios.append((job, name, f"{optimal:.0%}", f"{float(f'{ratio:.2g}'):,g}x"))
    heading("Job", "Peer", "Peer is optimal", "Peer's time over nearspan's")
    for cells in ratios:
        row(*cells)


def beside_plain_scan(seed: int) -> None:
    """The plain scan visits every set, as pairs in float64 or as triples of angles, whichever is faster."""
    heading("Data, family, k", "n x d", "Time", "Scan over search")
    for load in OTHERS:
        points, queries = load.load(seed)
        task = Task(queries, load.family, load.k, np.full(len(queries), np.inf))
        gram = Gram.build(points, IndexOptions(), np.inf, Control())
        seconds, found = timed(partial(gram.search, task), 0.3)
        ours = seconds / len(queries)
        # Scans are cut off at ten times the search's time for the same vector, and then count as that.
        some = Task(queries[:20], load.family, load.k, 10 * found.seconds[:20] + 0.01)
        scans = [timed(partial(gram.search, replace(some, rules=rules)), 0.2)[1] for rules in (0, ANGLES | BEAM)]
        plain = min(scans, key=lambda scan: scan.seconds.sum())
        ratio = plain.seconds.sum() / found.seconds[:20].sum()
        above = "over " if plain.status.any() else ""
        size = "{} x {}".format(*points.shape)
        row(
            load.name,
            size,
            duration(ours),
            f"{above}{ratio:.2f}" if ratio < 2 else f"{above}{ratio:.0f}",
        )
