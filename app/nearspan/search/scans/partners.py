"""Finding few needed points at a root with two places, from each point's nearest and farthest partner.

A pair improves only if it fails the triangle test of `root_pairs.py`. Let i be its point that is nearer to the vector.
Then either twice that distance is less than i's distance from some point, or the farthest point's exceeds it by more
than i's distance from some point. The index knows each point's extreme distances, so this takes O(n) steps.

A vector's gaps change the distances between the points. Each gap's coordinates lie in a known range, which bounds how.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at, copy, fill
from nearspan.jit.simd import (
    LANES,
    Lanes,
    bits,
    count_bits,
    largest,
    load,
    maximum,
    minimum,
    root,
    smallest,
    splat,
    store,
    where,
)
from nearspan.search.clock import record, spend
from nearspan.search.costs import MANY_POINTS, partners_work
from nearspan.search.goals import unlifted
from nearspan.search.rules import EAGER, PARTNERS, Activity, Event
from nearspan.search.scans.root_pairs import set_cosines, set_tangents
from nearspan.search.state import Node, Search

_ROUNDING = 1e-6  # of a cosine


@inline
def partners_apply(search: Search, node: Node) -> bool:
    """A flat or simplex needs a table of distances or, with the origin, of angles: it lies in a subspace or cone."""
    problem, stored = search.problem, search.stored
    pays = problem.width > MANY_POINTS or not problem.rows.is_direct or search.rules & EAGER != 0
    if problem.affine and stored.unit == 0:
        has_only_origin = problem.given_count == 1 and problem.given[0] == problem.n
        suits = has_only_origin and problem.rows.is_direct and node.depth == search.root.depth
    else:
        suits = node.depth == 0 and node.given_count == 0
    return pays and suits and stored.panels.count > 0 and search.rules & PARTNERS != 0


@kernel
def narrow_by_partners(search: Search, node: Node, goal: float) -> None:
    """Replace the needed points by those that pass the test, if they are fewer."""
    problem, flags = search.problem, search.stored.flags
    if not 0 < goal < node.residual_squared:
        return
    if search.stored.unit > 0:
        _flag_by_distance(search, node, unlifted(problem, goal))
    elif set_cosines(search, unlifted(problem, goal), 0.0):
        _flag_by_angle(search, node)
    else:
        return
    count = 0
    for j in range(0, problem.width, LANES):
        count += count_bits(bits(load(flags, j) > 0.0))
    spend(search.clock, Activity.STORED_ANGLES, partners_work(problem.prices, problem.rows.correction_count))
    if count < node.needed_count:
        copy(node.needed, flags, problem.width)
        node.needed_count = count
        record(search.clock, Event.PARTNERS_NARROWED)


@inline
def _extremes(node: Node, values: Reals, width: int) -> tuple[float, float]:
    """The least and the largest over the candidates."""
    lows, highs = splat(np.inf), splat(-np.inf)
    for j in range(0, width, LANES):
        is_open = load(node.open, j) > 0.0
        lows = minimum(where(is_open, load(values, j), np.inf), lows)
        highs = maximum(where(is_open, load(values, j), -np.inf), highs)
    return smallest(lows), largest(highs)


@kernel
def _flag_by_distance(search: Search, node: Node, squared: float) -> None:
    """In the table's units, where the stored extremes are already rounded outward."""
    problem, stored, width = search.problem, search.stored, search.problem.width
    tangents, lost = stored.values, stored.most  # the most of a squared distance from each point that the gaps can hold
    set_tangents(search, squared)
    fill(lost, 0.0, width)
    for number in range(problem.rows.correction_count):
        coordinates = at(problem.rows.corrections, number * width)
        low, high = _extremes(node, coordinates, width)
        for j in range(0, width, LANES):
            reach = maximum(load(coordinates, j) - low, high - load(coordinates, j)) * stored.unit
            store(lost, j, load(lost, j) + reach * reach)
    longest = _extremes(node, tangents, width)[1] + 1.0
    for j in range(0, width, LANES):
        own, nearest = load(tangents, j), load(stored.nearest, j)
        between = 2.0 * own <= load(stored.farthest, j)
        if problem.signed:
            between |= (longest - own) * (longest - own) >= nearest * nearest - load(lost, j)
        store(stored.flags, j, where(between, load(node.open, j), 0.0))


@kernel
def _flag_by_angle(search: Search, node: Node) -> None:
    """Without the gaps, the cosine of points i and j is the stored one times z_i z_j, less y_i . y_j.

    Here z is a point's length over what the gaps leave of it, and y is its part in the gaps, over the same.
    """
    problem, stored, width = search.problem, search.stored, search.problem.width
    cosines, least, most, parts, stretches = stored.values, stored.least, stored.most, stored.flags, stored.stretches
    fill(least, 0.0, width)
    fill(most, 0.0, width)
    fill(stretches, 1.0, width)
    for number in range(problem.rows.correction_count):
        for j in range(0, width, LANES):
            kept = load(problem.diagonal, j) + 2.0 * load(problem.shift, j)
            part = where(load(node.open, j) > 0.0, load(problem.rows.corrections, number * width + j) / root(kept), 0.0)
            store(parts, j, part)
            store(stretches, j, load(stretches, j) + part * part)  # squared
        low, high = _extremes(node, parts, width)
        for j in range(0, width, LANES):
            store(least, j, load(least, j) + minimum(load(parts, j) * low, load(parts, j) * high))
            store(most, j, load(most, j) + maximum(load(parts, j) * low, load(parts, j) * high))
    widest, lowest = _extremes(node, stretches, width)[1], max(_extremes(node, cosines, width)[0], -1.0)
    for j in range(0, width, LANES):
        own, alone = load(cosines, j), root(load(stretches, j))
        both = alone * np.sqrt(widest)
        farthest = minimum(load(stored.farthest, j) * alone, load(stored.farthest, j) * both) - load(most, j)
        hits = (2.0 * own * own - 1.0 + _ROUNDING >= farthest) | (own * own + _ROUNDING >= 1.0)
        if problem.signed:
            nearest = maximum(load(stored.nearest, j) * alone, load(stored.nearest, j) * both) - load(least, j)
            hits |= nearest + _ROUNDING >= _cosine_of_difference(own, lowest)
        store(stored.flags, j, where(hits, load(node.open, j), 0.0))


@inline
def _cosine_of_difference(cosines: Lanes, other: float) -> Lanes:
    return cosines * other + root(maximum((1.0 - cosines * cosines) * max(1.0 - other * other, 0.0), 0.0))
