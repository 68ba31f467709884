"""Answering a block of vectors: gather a pool greedily, search it exactly, improve on that while it pays, and bound it.

Effort is set by counts and never by the clock, which only cuts it short, so the same call gives the same answer.
"""

from dataclasses import replace
from itertools import pairwise
from math import ceil
from time import monotonic

import numpy as np

from nearspan.core.arrays import Bools, Ints
from nearspan.core.fits import UNPROVEN
from nearspan.core.options import NON_NEGATIVE
from nearspan.indexes.graph.candidates import CandidateFinder
from nearspan.indexes.graph.forward import ForwardSelection
from nearspan.indexes.graph.separation import separate
from nearspan.indexes.pools import search_pools
from nearspan.search.certificate import best_of_tries, with_floor
from nearspan.search.found import Found
from nearspan.search.task import Task

DEFAULT_EF = 32
_SIEVED = 6  # replies from the sketch, for each unit of ef
_FOR_THE_FIRST = 16  # replies from the graph, likewise, for the point on which all of matching pursuit's path depends
_FIRST_POOL = 24  # points beyond k and top
_MANY = 32  # points in a fit, beyond which the replies' heights above its span cost too much
_RISKY = 1.0  # k times `SketchedGraph.crowding`. Matching pursuit begins to fail at about twice this.
_MOST_EXCHANGED = 64
_VALUES_A_PLACE = 2e6  # an exact pass over this many values costs about as much as finding one point of a fit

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
    near = finder.near(task, task.vectors, max(task.ef or DEFAULT_EF, task.top))
    best = _fit(finder, task, _gather(finder, task, near, deadline), deadline)
    if len(task.include) < task.k:
        if is_risky := _is_risky(finder, task):
            _restart(finder, task, near, best, deadline)
        if is_risky or _restrains_weights(task):
            _exchange(finder, task, near, best, deadline)
        if task.k <= _LEADING_POINTS:
            _explore(finder, task, best, deadline)
        if task.family in NON_NEGATIVE and task.size_costs is None:
            _bound(finder, task, best, deadline)
    return best


def _gather(finder: CandidateFinder, task: Task, near: Ints, deadline: float) -> Ints:
    """Pools that hold each vector's forward selection among the replies, and the best rivals to it."""
    m, ef, places = len(task.vectors), task.ef or DEFAULT_EF, task.k - len(task.include)
    supports, origins = np.tile(task.include, (m, 1)), np.full(m, task.origin)
    if places == 0:
        return supports
    forward = ForwardSelection(finder, task, supports, origins, near, places, by_angle=task.k > _MANY)
    sieves = _sieves(finder, task)
    for step, stop in pairwise(sorted({0, *sieves, places - 1, places})):
        task.control.report(0.0)
        replies = []
        if step in sieves and (step == sieves[0] or monotonic() < deadline):
            replies.append(forward.sieve(_SIEVED * max(ef, task.k)))
        if stop < places:
            forward.advance(replies, stop - step, 2 * min(ef, 128) + task.k + task.top)
    return finder.shortlist(
        task, forward.supports, origins, [forward.rivals, *replies], _FIRST_POOL + task.k + task.top
    )


def _sieves(finder: CandidateFinder, task: Task) -> list[int]:
    """The steps of the first forward selection at which to consult the sketch."""
    places = task.k - len(task.include)
    if task.k > _MANY:
        return list(range(0, places, task.k // 16))
    if finder.graph.crowding >= _ROOMY or finder.rules.affine:  # a first point at weight 1 skews the next residuals
        return list(range(places))
    # Here a point removes little of a residual, so the replies to one suit the next two as well. The graph gives
    # the first point, unless the task makes that something other than a near neighbour.
    altered = finder.own_metric or task.allowed is not None or len(task.include)
    return [0] * bool(altered or places == 1) + list(range(1, places, 3))


def _is_risky(finder: CandidateFinder, task: Task) -> bool:
    """Whether chance points explain enough of a vector to lead forward selection astray."""
    places = task.k - len(task.include)
    return places > 1 and places * finder.graph.crowding / finder.effective_share > _RISKY


def _restrains_weights(task: Task) -> bool:
    return task.weight_bounds is not None or task.ridge > 0


def _restart(finder: CandidateFinder, task: Task, near: Ints, best: Found, deadline: float) -> None:
    """Improve `best` by the path that matching pursuit takes over all the points, as nearly as the sketch can tell.

    A flat or simplex also tries the path of a fit whose weights have no sum to keep, which no first point skews.
    """
    places, ef = task.k - len(task.include), task.ef or DEFAULT_EF
    for origin in (False, True) if finder.rules.affine and not task.origin else (task.origin,):
        rows = np.flatnonzero(~best.exact[:, -1])
        if len(rows) == 0 or monotonic() > deadline:
            return
        part, origins = task.rows(rows), np.full(len(rows), origin)
        supports, by_angle = np.tile(task.include, (len(rows), 1)), origin == task.origin or task.k > _MANY
        firsts = finder.near(part, part.vectors, max(ef, _FOR_THE_FIRST * min(ef, 128))) if by_angle else near[rows]
        forward = ForwardSelection(finder, part, supports, origins, firsts, places, by_angle)
        if _walk(forward, part, places, 4 * _SIEVED, deadline):
            _improve(best, rows, _fit(finder, part, forward.supports, deadline), task)


def _exchange(finder: CandidateFinder, task: Task, near: Ints, best: Found, deadline: float) -> None:
    """Improve `best` by selecting on past k and searching among those points, for as long as that pays.

    The points that belong come in late, and only then do those that stood in for them lose their weight.
    """
    finder = replace(finder, rules=finder.rules._replace(groups=np.empty(0, np.int64)))  # the search keeps that rule
    more = min(task.k + 2, _MOST_EXCHANGED)
    rows = np.flatnonzero(~best.exact[:, -1])
    for _ in range(_ROUNDS):
        if len(rows) == 0 or monotonic() > deadline:
            return
        part, origins = task.rows(rows), np.full(len(rows), task.origin or finder.rules.affine)
        forward = ForwardSelection(finder, part, best.indices[rows, 0], origins, near[rows], more, task.k > _MANY)
        if not _walk(forward, part, more, _SIEVED, deadline):
            return
        pools = [forward.supports]
        if _restrains_weights(task):  # a fit then lacks more of what its span already has
            pools.append(finder.lacking(part, best.rows(rows), 2 * (task.ef or DEFAULT_EF) + more))
        paid = _improve(best, rows, _fit(finder, part, np.hstack(pools), deadline), task)
        rows = rows[paid & ~best.exact[rows, -1]]


def _walk(forward: ForwardSelection, task: Task, steps: int, sieved: int, deadline: float) -> bool:
    """At every step, ask the sketch for `sieved` times ef replies. Returns whether there was time for them all."""
    ef = task.ef or DEFAULT_EF
    for _ in range(steps):
        task.control.report(0.0)
        if monotonic() > deadline:
            return False
        forward.advance([forward.sieve(sieved * ef)], 1, 2 * min(ef, 128))
    return True


def _improve(best: Found, rows: Ints, found: Found, task: Task) -> Bools:
    """Take the better fits for some rows into `best`. Returns where the first gained enough to count."""
    before = np.nan_to_num(best.merit[rows, 0], nan=np.inf)
    best.put(rows, best_of_tries([best.rows(rows), found], task.epsilon))
    paid: Bools = best.merit[rows, 0] < before * (1 - _PROGRESS)
    return paid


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
        idle = np.where(_improve(best, rows, leaders.first(task.top), task), 0, idle + 1)
        rugged = (crowding > _CROWDED) & (leaders.merit[:, 0] < first[rows] * (1 - _RUGGED))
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
    correlated = finder.correlated(each, supports, origins, _SIEVED * ef)
    replies = [correlated, finder.replacements(each, fits, ef)]
    swaps = finder.shortlist(each, supports, origins, replies, ceil(_SWAPS * scale / count))
    near = finder.nearest(task, ceil(_NEAREST * scale))
    some = np.tile(finder.sample(ceil(_RANDOM * scale), random), (m, 1))
    return np.hstack([leaders.indices.reshape(m, -1), swaps.reshape(m, -1), near, some])


def _bound(finder: CandidateFinder, task: Task, best: Found, deadline: float) -> None:
    """Give simplices and cones a floor, where an exact pass over the points is cheap or may well end in a proof.

    A fit with a place to spare is the nearest of its pool's whole hull. A pass proves it, or finds what it lacks.
    """
    is_cheap = finder.points.size <= _VALUES_A_PLACE * task.k or task.epsilon > 0
    rows = np.flatnonzero(~np.isnan(best.merit[:, 0]))
    for _ in range(_ROUNDS):
        spare = (best.indices[rows, 0, -1] < 0) & (not _restrains_weights(task)) & (task.groups is None)
        wanted = (best.status[rows, 0] == UNPROVEN) & (spare | (is_cheap and task.family == "simplex"))
        rows, spare = rows[wanted], spare[wanted]
        if len(rows) == 0 or monotonic() > deadline:
            return
        floors, rivals = separate(finder.points, finder.rules.centre, task.rows(rows), best.rows(rows), deadline)
        with_floor(best, rows, np.maximum(best.floor[rows], floors), task.epsilon)
        going = spare & (best.status[rows, 0] == UNPROVEN)
        rows, before = rows[going], best.merit[rows[going], 0]
        if len(rows):
            pools = np.hstack([best.indices[rows, 0], rivals[going]])
            _improve(best, rows, _fit(finder, task.rows(rows), pools, deadline), task)
            rows = rows[best.merit[rows, 0] < before]


def _fit(finder: CandidateFinder, task: Task, pools: Ints, deadline: float) -> Found:
    m, size = pools.shape
    work = _WORK_FOR_ALL if size == finder.count else _WORK_FOR_A_PAIR * size**2 + _WORK_FOR_A_FIT * task.k * task.top
    seconds = np.full(m, max(deadline - monotonic(), 0.0) / m)
    return search_pools(finder.points, replace(task, seconds=seconds, work=work), pools)
