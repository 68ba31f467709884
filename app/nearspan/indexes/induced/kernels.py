"""Projecting a base away, and searching its tree. `forest` explains the terms."""

from typing import NamedTuple

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.indexes.induced.forest import END, GRAPH, LEVEL, LOWER, START, UPPER, WHOLE, Forest
from nearspan.indexes.orthogonal import dot, project_away
from nearspan.jit.compiler import compiled

_ON_THE_HULL = 1e-12  # a height below this share of a point's distance from the base is rounding
_WIDEN = 1 + 1e-15  # so that rounding keeps the point that defines a breakpoint
_STACK = 4096  # a walk holds at most one node for each halving of each of 31 levels

UNASKED, WANTED = -1, -2  # in `Sweep.replies`


class BaseSpan(NamedTuple):
    """An orthonormal basis of F, with room to locate one vector against it."""

    anchor: Floats  # d: the base's first point if the weights sum to 1, else the origin
    basis: Floats  # size x d
    factor: Floats  # size x size: the base's edges are `factor @ basis`
    coefficients: Floats  # size: lam of the vector located last
    direction: Floats  # d: its u


class Sweep(NamedTuple):
    """A batch of m vectors on its way through the bases."""

    vectors: Floats  # m x d
    affine: bool
    signed: bool
    grid: int  # the radii of the segment structure, or 0
    replies: Ints  # graphs x signs x m: the entry that hnswlib gave, UNASKED or WANTED
    squares: Floats  # m: the least squared distance so far
    winners: Ints  # m x (size + 1): the base and the point that reach it


@compiled
def _reach(point: Floats, anchor: Floats, direction: Floats) -> float:
    """<point - anchor, direction>."""
    total = 0.0
    for i in range(len(point)):
        total += (point[i] - anchor[i]) * direction[i]
    return total


@compiled
def _new_span(size: int, d: int) -> BaseSpan:
    return BaseSpan(np.zeros(d), np.zeros((size, d)), np.zeros((size, size)), np.zeros(size), np.zeros(d))


@compiled
def _project_away(span: BaseSpan, edges: int, vector: Floats) -> float:
    """Leave u(vector) and its coordinates in the first `edges` of the basis in the span, and return its height."""
    rest, coordinates = span.direction, span.coefficients
    for i in range(len(rest)):
        rest[i] = vector[i] - span.anchor[i]
    length = np.sqrt(dot(rest, rest))
    project_away(span.basis, edges, rest, coordinates)
    height = float(np.sqrt(dot(rest, rest)))
    if not height > _ON_THE_HULL * length:
        return 0.0
    rest *= 1 / height
    return height


@compiled
def _set_span(span: BaseSpan, points: Floats, base: Ints, affine: bool) -> int:
    """Span the base. Returns how many edges it has, or -1 if they are dependent."""
    if affine:
        for i in range(points.shape[1]):
            span.anchor[i] = points[base[0], i]
    edges = 0
    for point in base[int(affine) :]:
        if point < 0:
            break
        height = _project_away(span, edges, points[point])
        if height == 0:
            return -1
        for i in range(points.shape[1]):
            span.basis[edges, i] = span.direction[i]
        for i in range(edges):
            span.factor[edges, i] = span.coefficients[i]
        span.factor[edges, edges] = height
        edges += 1
    return edges


@compiled
def _locate(span: BaseSpan, edges: int, affine: bool, vector: Floats) -> float:
    """Leave lam(vector), the anchor's last, and u(vector) in the span. Returns h(vector)."""
    height = _project_away(span, edges, vector)
    lam = span.coefficients
    for edge in range(edges - 1, -1, -1):
        for later in range(edge + 1, edges):
            lam[edge] -= span.factor[later, edge] * lam[later]
        lam[edge] /= span.factor[edge, edge]
    if affine:
        lam[edges] = 1 - lam[:edges].sum()
    return height


@compiled
def directions(points: Floats, base: Ints, affine: bool, vectors: Floats, rows: Ints) -> Floats:
    """u of some of the vectors, for an independent base."""
    span = _new_span(len(base), points.shape[1])
    edges = _set_span(span, points, base, affine)
    found = np.empty((len(rows), points.shape[1]))
    for place, row in enumerate(rows):
        _project_away(span, edges, vectors[row])
        for i in range(points.shape[1]):
            found[place, i] = span.direction[i]
    return found


@compiled
def survey(points: Floats, affine: bool, signed: bool, forest: Forest, first: int, last: int) -> int:
    """Fill in the entries of the bases from `first` to before `last`. Returns how many of them are independent.

    A base with padding is a boundary face, and has no entries. With signed weights a set of points is the same
    from each of its bases, so only the base of its lowest points holds it.
    """
    size = forest.bases.shape[1]
    span = _new_span(size, points.shape[1])
    independent = 0
    for number in range(first, last):
        base, entry = forest.bases[number], forest.starts[number]
        edges = _set_span(span, points, base, affine)
        independent += edges >= 0
        if edges + affine == size and edges >= 0:
            for point in range(base[-1] + 1 if signed and size else 0, len(points)):
                height = _locate(span, edges, affine, points[point])
                if height > 0 and point not in base:
                    forest.points[entry], forest.heights[entry] = point, height
                    for level in range(len(forest.keys)):
                        forest.keys[level, entry] = span.coefficients[level] / height
                    entry += 1
        forest.starts[number + 1] = entry
        for level in range(len(forest.keys)):
            for place, key in enumerate(np.sort(forest.keys[level, forest.starts[number] : entry])):
                forest.breakpoints[level, forest.starts[number] + place] = key
    return independent


class _Walk(NamedTuple):
    """Room for the probes of one vector at one base."""

    span: BaseSpan
    stack: Ints
    cosines: Floats  # of each of the base's entries with u(q), or NaN until it is needed
    limits: Floats  # the range: an upper limit on each key


@compiled
def _probe(points: Floats, forest: Forest, number: int, sweep: Sweep, row: int, walk: _Walk) -> tuple[int, float, bool]:
    """The entry in range whose direction is nearest to u(q) or -1, its cosine, and whether a graph has yet to reply."""
    nodes, order, keys, limits, cosines = forest.nodes, forest.order, forest.keys, walk.limits, walk.cosines
    first = forest.starts[number]
    best, best_cosine, waiting = -1, -np.inf, False
    walk.stack[0], depth = forest.roots[number], 1
    while depth:
        depth -= 1
        node = walk.stack[depth]
        start, end = (first, forest.starts[number + 1]) if node < 0 else (nodes[node, START], nodes[node, END])
        listed = node >= 0
        if listed and nodes[node, LOWER] >= 0:
            level = nodes[node, LEVEL]
            if nodes[node, WHOLE] >= 0 and keys[level, order[end - 1]] <= limits[level]:
                walk.stack[depth] = nodes[node, WHOLE]
                depth += 1
            elif keys[level, order[start]] <= limits[level]:
                walk.stack[depth], walk.stack[depth + 1] = nodes[node, UPPER], nodes[node, LOWER]
                depth += 2
            continue
        graph = nodes[node, GRAPH] if listed else -1
        if graph >= 0:
            if sweep.replies[graph, 0, row] < 0:
                sweep.replies[graph, 0, row], waiting = WANTED, True
                continue
            start, end = 0, sweep.replies.shape[1]
        for place in range(start, end):
            entry = sweep.replies[graph, place, row] if graph >= 0 else order[place] if listed else place
            inside = True
            for level in range(len(keys)):
                inside &= keys[level, entry] <= limits[level]
            if not inside:
                continue
            cosine = cosines[entry - first]
            if np.isnan(cosine):
                cosine = _reach(points[forest.points[entry]], walk.span.anchor, walk.span.direction)
                cosine = cosines[entry - first] = (abs(cosine) if sweep.signed else cosine) / forest.heights[entry]
            if cosine > best_cosine:
                best, best_cosine = entry, cosine
    return best, best_cosine, waiting


@compiled
def _offer(sweep: Sweep, row: int, base: Ints, point: int, square: float) -> None:
    if square < sweep.squares[row]:
        sweep.squares[row] = square
        for place in range(len(base)):
            sweep.winners[row, place] = base[place]
        sweep.winners[row, -1] = point


@compiled
def _median_breakpoint(forest: Forest, number: int, lam: Floats, low: float, high: float) -> float:
    """The median of the first list with breakpoints strictly between `low` and `high`, or NaN."""
    for level in range(len(forest.keys)):
        keys = forest.breakpoints[level, forest.starts[number] : forest.starts[number + 1]]
        first, last = _count_up_to(keys, lam[level], low), _count_up_to(keys, lam[level], np.nextafter(high, 0.0))
        if first < last:
            return float(keys[(first + last) // 2] / lam[level])
    return np.nan


@compiled
def _count_up_to(keys: Floats, lam: float, z: float) -> int:
    """How many of the sorted keys have key / lam <= z, rounded just as a breakpoint is."""
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if keys[middle] / lam <= z else (low, middle)
    return low


@compiled
def _search_base(
    points: Floats, forest: Forest, number: int, sweep: Sweep, row: int, walk: _Walk, height: float
) -> bool:
    """Offer the reply of every probe at this base. Returns false if a graph must reply first.

    A probe at z = 1 / sqrt(h(q)^2 - r^2) sees the points that would be feasible at distance r. A bouquet needs one
    probe, and the segment structure one for each radius of its grid. A simplex or cone bisects the breakpoints of z.
    """
    lam = walk.span.coefficients
    walk.cosines[: forest.starts[number + 1] - forest.starts[number]] = np.nan
    low, high = 1 / height, np.inf
    z, radius = low, sweep.grid
    while not np.isnan(z):
        for level in range(len(forest.keys)):
            walk.limits[level] = z * lam[level] * _WIDEN
        entry, cosine, waiting = _probe(points, forest, number, sweep, row, walk)
        if waiting:
            return False
        success = False
        if entry >= 0 and cosine > 0:
            step = along = height * cosine
            for level in range(len(forest.keys)):  # go no further towards the point than keeps the weights >= 0
                if forest.keys[level, entry] > 0:
                    step = min(step, lam[level] / forest.keys[level, entry])
            _offer(sweep, row, forest.bases[number], forest.points[entry], height**2 - step * (2 * along - step))
            success = along * z >= 1
        if sweep.grid:
            # Radii that add no point would only repeat this probe, which matters when epsilon is tiny.
            keys = forest.breakpoints[0, forest.starts[number] : forest.starts[number + 1]]
            seen = _count_up_to(keys, 1.0, walk.limits[0])
            radius = min(radius - 1, int(sweep.grid / (height * keys[seen])) + 1) if seen < len(keys) else 0
            z = sweep.grid / (radius * height) if radius else np.nan
        else:
            low, high = (low, z) if success else (z, high)
            z = _median_breakpoint(forest, number, lam, low, high)
    return True


@compiled
def advance(points: Floats, forest: Forest, sweep: Sweep, first: int, finished: Bools) -> None:
    """Search each base from `first` on for each vector, and mark the pair in `finished` unless a reply is WANTED."""
    span = _new_span(forest.bases.shape[1], points.shape[1])
    walk = _Walk(span, np.empty(_STACK, np.int64), np.empty(len(points)), np.empty(len(forest.keys)))
    for number in range(first, first + len(finished)):
        base, done = forest.bases[number], finished[number - first]
        edges = _set_span(span, points, base, sweep.affine)
        for row in range(len(done)):
            if done[row]:
                continue
            done[row] = True
            if edges < 0:
                continue
            height = _locate(span, edges, sweep.affine, sweep.vectors[row])
            inside = True
            for lam in span.coefficients[: 0 if sweep.signed else edges + sweep.affine]:
                inside &= lam > 0
            if inside:  # the best simplex has a facet with q in its prism, and only there is feasibility monotone in r
                _offer(sweep, row, base, -1, height**2)
                if height > 0:
                    done[row] = _search_base(points, forest, number, sweep, row, walk, height)
