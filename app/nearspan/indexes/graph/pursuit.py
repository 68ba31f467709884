"""Answering a block of vectors: gather a pool greedily, search it exactly, then explore for as long as that pays.

Effort is set by counts and never by the clock, which only cuts it short, so the same call gives the same answer.
"""

from dataclasses import replace
from math import ceil
from time import monotonic

import numpy as np

from nearspan.core.arrays import Ints
from nearspan.indexes.graph.candidates import CandidateFinder
from nearspan.indexes.pools import search_pools
from nearspan.search.found import Found
from nearspan.search.task import Task

DEFAULT_EF = 32
_SIEVED = 6  # replies from the sketch, for each unit of ef
_FIRST_POOL = 24  # points beyond k and top

# The exact search's effort, in its rough nanoseconds. It is enough to finish a pool at k = 3.
_WORK_FOR_A_PAIR, _WORK_FOR_A_FIT = 8.0, 1e4  # of the pool's points; for each point of each fit asked for
_WORK_FOR_ALL = 2e7  # where the pool is the whole set, and a proof would count

# A full round of exploring pools this many points of each kind. Rounds start small and double up to that.
_SWAPS, _NEAREST, _RANDOM = 400, 200, 400
_LEADING_POINTS = 48  # the swaps are for as many of the best fits as hold this many points
_ROUNDS = 20
_PROGRESS = 0.005  # a round that shortens the distance by less has not paid
_RUGGED = 0.1  # where exploring has gained this much in all, luck counts, and it gets more tries
_CLOSE = 0.9  # in the terms of `CandidateFinder.reach`
_ROOMY, _CROWDED = 0.3, 4.0  # values of `SketchedGraph.crowding`


def pursue(finder: CandidateFinder, task: Task) -> Found:
    deadline = monotonic() + task.seconds.sum()
    task = replace(task, vectors=np.require(task.vectors, requirements="W"), control=task.control.silent())
    if finder.count <= (1024 if finder.graph.crowding > _CROWDED else 256):  # the pools would grow to hold them all
        return _fit(finder, task, np.tile(finder.allowed_points(), (len(task.vectors), 1)), deadline)
    found = _fit(finder, task, _gather(finder, task, deadline), deadline)
    if len(task.include) < task.k:
        _explore(finder, task, found, deadline)
    return found


def _gather(finder: CandidateFinder, task: Task, deadline: float) -> Ints:
    """Pools that hold each vector's forward selection among the replies, and the best rivals to it."""
    m, ef, places = len(task.vectors), task.ef or DEFAULT_EF, task.k - len(task.include)
    supports, origins = np.tile(task.include, (m, 1)), np.full(m, task.origin)
    pools, sieves = finder.near(task, task.vectors, max(ef, task.top)), _sieves(finder, task)
    for step in range(places):
        task.control.report(0.0)
        replies = [pools]
        if step in sieves and (step == sieves[0] or monotonic() < deadline):
            replies.append(finder.correlated(task, supports, origins, _SIEVED * max(ef, task.k), new_groups=True))
        width = _FIRST_POOL if step == places - 1 else 2 * min(ef, 128)
        pools = finder.shortlist(task, supports, origins, replies, width + task.k + task.top)
        supports = pools[:, : supports.shape[1] + 1].copy()
    return pools if places else supports


def _sieves(finder: CandidateFinder, task: Task) -> list[int]:
    """The steps of forward selection at which to consult the sketch."""
    places = task.k - len(task.include)
    if finder.graph.crowding >= _ROOMY:
        return list(range(places))
    if finder.rules.affine:  # a first point at weight 1 overshoots, and skews the next residual
        return [step for step in range(places) if step == 1 or step % 2 == 0]
    # Here a point removes little of a residual, so the replies to one suit the next two as well. The graph gives
    # the first point, unless the task makes that something other than a near neighbour.
    altered = finder.own_metric or task.allowed is not None or len(task.include)
    return [0] * bool(altered or places == 1) + list(range(1, places, 3))


def _explore(finder: CandidateFinder, task: Task, best: Found, deadline: float) -> None:
    """Improve `best` by searching ever wider pools, until a vector's rounds stop paying."""
    crowding = finder.graph.crowding
    going = ~best.exact[:, -1]
    if crowding < _ROOMY:  # greed is then near the best, unless the fit is close
        going &= (finder.reach(task, best)[1] < _CLOSE).any(axis=1)
    rows = np.flatnonzero(going)
    pairs = task.k == 2  # a pool's pairs cost no more than its Gram matrix
    patience = 1 if crowding < _ROOMY else 3 if crowding > _CROWDED or pairs else 2
    idle, leaders = np.zeros(len(rows), np.int64), best.rows(rows)
    share = 1 / 8 if crowding < _ROOMY else min(max(crowding / finder.effective_share / 5, 0.25), 0.4)
    first, cost = best.merit[:, 0].copy(), float(best.seconds.sum())
    for number in range(_ROUNDS):
        start = monotonic()
        if len(rows) == 0 or start + 3 * cost > deadline:
            break
        scale = share * min((task.ef or DEFAULT_EF) / DEFAULT_EF, 4)
        part, kept = task.rows(rows), ceil(_LEADING_POINTS * scale / max(task.k, 3))
        pools = _widen(finder, part, leaders, kept, scale, np.random.default_rng(number))
        leaders = _fit(finder, replace(part, top=max(task.top, kept)), pools, deadline)
        before, after = best.merit[rows, 0], leaders.merit[:, 0]
        no_worse = after <= before * (1 + 1e-12)
        best.put(rows[no_worse], leaders.first(task.top).rows(no_worse))
        idle = np.where(after < before * (1 - _PROGRESS), 0, idle + 1)
        rugged = (crowding > _CROWDED) & (after < first[rows] * (1 - _RUGGED))
        going = (idle < patience * np.where(rugged, 3, 1)) & ~best.exact[rows, -1]
        rows, idle, leaders = rows[going], idle[going], leaders.rows(going)
        share, cost = min(2 * share, 1.0), (monotonic() - start) * going.mean()


def _widen(
    finder: CandidateFinder, task: Task, leaders: Found, kept: int, scale: float, random: np.random.Generator
) -> Ints:
    """Pools of the leading fits, of swaps for the first `kept` of them, and of near and random points.

    A good fit is often one near point and two far ones that cancel. Only a search among many can find such a pair.
    """
    m, ef = len(task.vectors), min(task.ef or DEFAULT_EF, 128)
    first = leaders.first(kept)
    count = first.indices.shape[1]
    each = task.rows(np.repeat(np.arange(m), count))
    fits = first.apart()
    supports, origins = fits.indices[:, 0].copy(), fits.origin_weight[:, 0] != 0
    correlated = finder.correlated(each, supports, origins, _SIEVED * ef, new_groups=False)
    replies = [correlated, finder.replacements(each, fits, ef)]
    swaps = finder.shortlist(each, supports, origins, replies, ceil(_SWAPS * scale / count))
    near = finder.nearest(task, ceil(_NEAREST * scale))
    some = np.tile(finder.sample(ceil(_RANDOM * scale), random), (m, 1))
    return np.hstack([leaders.indices.reshape(m, -1), swaps.reshape(m, -1), near, some])


def _fit(finder: CandidateFinder, task: Task, pools: Ints, deadline: float) -> Found:
    m, size = pools.shape
    work = (
        _WORK_FOR_ALL
        if size == len(finder.points)
        else _WORK_FOR_A_PAIR * size**2 + _WORK_FOR_A_FIT * task.k * task.top
    )
    seconds = np.full(m, max(deadline - monotonic(), 0.0) / m)
    return search_pools(finder.points, replace(task, seconds=seconds, work=work), pools)
