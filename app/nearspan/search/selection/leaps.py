"""The compiled walk over all sets of a node's candidates, with Furnival and Wilson's leaps where they are independent.

Each level takes its candidates from the last to the first, and completes each with earlier ones. No completion beats
the fit on all of those, which a triangular factor gives. Givens rotations make a child's factor from its parent's, so
the bound needs no inverse and no margin for rounding.
"""

from typing import NamedTuple, Self

import numpy as np

from nearspan.core.arrays import Floats, Ints
from nearspan.jit.compiler import entry, kernel
from nearspan.jit.memory import Reals, aligned, at, start_of
from nearspan.jit.simd import LANES, bits, first_bit, load, splat, store
from nearspan.search.selection.problem import JITTER
from nearspan.search.selection.summary import squared_norm
from nearspan.search.vectors import add_multiple, dot

_ROWS_BETWEEN_TESTS = 4


class Walk(NamedTuple):
    """A walk that can be left and taken up again. Arrays with a first axis of levels hold a node at each depth."""

    gram: Floats  # n x width
    groups: Ints
    eigenvalues: Floats  # the rows' squared lengths, which fall and are followed by 0. The rows are orthogonal.
    heights: Floats  # levels x width: squared lengths off the span of the path, infinite for a closed candidate
    products: Floats  # levels x r x width, of the rows with the candidates, off that span
    cholesky: Floats  # levels x width: the candidates along each step of the path
    values: Floats  # levels
    factors: Floats  # levels x (n + 1) x (width + padded r): [candidates | rows] made triangular. Empty if dependent.
    bounds: Floats  # levels: the value of the fit on all the candidates still to come
    path: Ints  # levels + 1: the candidate last taken at each depth, at first one past the end
    state: Ints  # the depth, or -1 at the end; and the length of a path that has just met its goal, or 0

    @classmethod
    def start(cls, points: Floats, groups: Ints, rows: Floats, outside: float, places: int) -> Self:
        """Over sets of at most `places` of the points."""
        (n, d), r = points.shape, len(rows)
        width, levels = n + -n % LANES, max(places - 1, 1)
        padded = np.pad(points, ((0, width - n), (0, 0)))
        walk = cls(
            gram=np.matmul(points, padded.T, out=aligned(n, width)),
            groups=np.ascontiguousarray(groups),
            eigenvalues=np.append(np.vecdot(rows, rows), 0.0),
            heights=aligned(levels, width),
            products=aligned(levels, r, width),
            cholesky=aligned(levels, width),
            values=np.full(levels, outside + squared_norm(rows)),
            factors=aligned(levels if n <= d and places > 2 else 0, n + 1, width + r + -r % LANES),
            bounds=np.full(levels, outside),
            path=np.full(levels + 1, n),
            state=np.zeros(2, np.int64),
        )
        walk.heights[0], walk.products[0] = np.vecdot(padded, padded) + JITTER, rows @ padded.T
        if len(walk.factors):
            columns = np.block([[points.T, rows.T], [np.sqrt(JITTER) * np.eye(n, n + r)]])
            factor = np.asarray(np.linalg.qr(columns, mode="r"))
            walk.factors[0] = 0.0
            walk.factors[0, :n, :n], walk.factors[0, :n, width : width + r] = factor[:n, :n], factor[:n, n:]
            walk.bounds[0] += squared_norm(factor[n:, n:])
        return walk

    @property
    def unfinished(self) -> int:
        """Every set that holds a candidate beyond this many has been dealt with."""
        depth = self.state[0]
        return 0 if depth < 0 else int(self.path[0]) + int(depth > 0)


@kernel
def _project(walk: Walk, depth: int, i: int) -> Reals:
    """Fill and return this depth's Cholesky row, for a step along candidate i, as far as the candidates before it."""
    width, scale = walk.gram.shape[1], 1 / np.sqrt(walk.heights[depth, i])
    cholesky = start_of(walk.cholesky)
    for j in range(0, i, LANES):
        entries = load(start_of(walk.gram), i * width + j)
        for level in range(depth):
            entries -= cholesky[level * width + i] * load(cholesky, level * width + j)
        store(cholesky, depth * width + j, entries * scale)
    return at(cholesky, depth * width)


@kernel
def _best_partner(walk: Walk, depth: int, i: int, needed: float) -> tuple[int, int]:
    """The candidate before i that gains most beside it, if that exceeds `needed`, or -1. Also the rows read.

    The rows from any one on add at most its eigenvalue to a gain, so most candidates fail after a few.
    """
    _, r, width = walk.products.shape
    products, heights = at(start_of(walk.products), depth * r * width), at(start_of(walk.heights), depth * width)
    along, scale = _project(walk, depth, i), 1 / np.sqrt(heights[i])
    best, read = -1, 0
    for j in range(0, i, LANES):
        steps = load(along, j)
        left, pulls, row = load(heights, j) - steps * steps, splat(0.0), 0
        steps *= scale
        hopeful = (1 << min(i - j, LANES)) - 1
        while hopeful and row < r:
            stop = min(row + _ROWS_BETWEEN_TESTS, r)
            for place in range(row * width, stop * width, width):
                product = load(products, place + j) - products[place + i] * steps
                pulls += product * product
            row = stop
            hopeful &= bits(pulls > (needed - walk.eigenvalues[row]) * left)
        read += row
        if hopeful:
            store(along, j, pulls / left)  # these steps are spent
        while hopeful:
            other = j + first_bit(hopeful)
            hopeful &= hopeful - 1
            if along[other] > needed and heights[other] < np.inf and walk.groups[other] != walk.groups[i]:
                best, needed = other, along[other]
    return best, read


@kernel
def _rotate(walk: Walk, depth: int, i: int) -> None:
    """Fill the next level's factor: candidate i is rotated into a row of its own, which is left out."""
    _, count, stride = walk.factors.shape
    width, parent = walk.gram.shape[1], at(start_of(walk.factors), depth * count * stride)
    child, carried = at(parent, count * stride), at(parent, (count - 1) * stride)
    for j in range(0, stride, LANES):
        store(carried, j, load(parent, i * stride + j) if j >= i & -LANES else splat(0.0))
    length = parent[i * stride + i]
    squared = length * length
    for row in range(i - 1, -1, -1):
        entry = parent[row * stride + i]
        squared += entry * entry
        longer = np.sqrt(squared)
        cosine, sine, length = length / longer, entry / longer, longer
        j = row & -LANES
        while j < stride:
            old, held = load(parent, row * stride + j), load(carried, j)
            store(child, row * stride + j, cosine * old - sine * held)
            store(carried, j, sine * old + cosine * held)
            j = width if j < i <= j + LANES else j + LANES


@kernel
def _descend(walk: Walk, depth: int, i: int) -> None:
    """Fill the next level's heights and products, with candidate i projected away."""
    _, r, width = walk.products.shape
    along, scale = _project(walk, depth, i), 1 / np.sqrt(walk.heights[depth, i])
    for j in range(i):
        is_closed = walk.groups[j] == walk.groups[i]
        walk.heights[depth + 1, j] = np.inf if is_closed else walk.heights[depth, j] - along[j] * along[j]
    for row in range(r):
        products = at(start_of(walk.products), (depth * r + row) * width)
        add_multiple(at(products, r * width), products, -products[i] * scale, along, i)


@entry
def advance(walk: Walk, goals: Floats, budget: float) -> float:
    """Walk on until a set meets its goal, all are done, or `budget` is spent. Returns the work.

    goals[s] is for sets of s candidates. The goals never rise with s, nor from one call to the next.
    """
    _, r, width = walk.products.shape
    _, count, stride = walk.factors.shape
    depth, found, work = walk.state[0], 0, 0.0
    while depth >= 0 and not found and work < budget:
        i, bound, largest = walk.path[depth] - 1, walk.bounds[depth], len(goals) - 1
        while largest > depth and goals[largest] <= bound:
            largest -= 1
        if i < 0 or largest == depth:
            depth -= 1
            continue
        walk.path[depth] = i
        work += 20 + r
        if len(walk.factors):
            lost = at(start_of(walk.factors), (depth * count + i) * stride + width)
            walk.bounds[depth] += dot(lost, lost, stride - width)
        if walk.heights[depth, i] == np.inf:
            continue
        pull = 0.0
        for row in range(r):
            pull += walk.products[depth, row, i] ** 2
        value = walk.values[depth] - pull / walk.heights[depth, i]
        found = depth + 1 if value < goals[depth + 1] else 0
        if largest == depth + 2:
            walk.path[depth + 1], read = _best_partner(walk, depth, i, value - goals[largest])
            found = largest if walk.path[depth + 1] >= 0 else found
            work += 1.5 * read + i * (3 + depth) / LANES
        elif largest > depth + 2:
            _descend(walk, depth, i)
            work += i * (1 + r / 8)
            if len(walk.factors):
                _rotate(walk, depth, i)
                work += i * (6 + i / 12 + r / 6)
            depth += 1
            walk.values[depth], walk.bounds[depth], walk.path[depth] = value, bound, i
    walk.state[0], walk.state[1] = depth, found
    return work
