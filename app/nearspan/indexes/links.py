"""Taking nodes out of one layer of a neighbour graph, so that walks still get through where they were."""

from collections.abc import Callable

import numpy as np

from nearspan.core.arrays import Bools, Ints, Points

_VALUES = 1 << 22  # of the candidates' vectors that are held at a time
_HOPS = 3
_FEW_LINKS_IN = 6  # a node that is left with fewer is given one back for each that it lost


def bypass(links: Ints, gone: Bools, vectors: Callable[[Ints], Points]) -> None:
    """Lead each link to a node that is `gone` on to the nearest of that node's neighbours.

    `links` has a row of neighbours for each node, padded with -1, and is changed in place. The rows of the nodes that
    stay end with no link to one that goes, no link twice, and their padding last.
    """
    lost = np.append(gone, False)[links]
    onward = np.where(lost, -1, links)
    for _ in range(_HOPS):  # where a whole region goes, its links to the rest are passed inwards
        nodes, slots = np.nonzero(lost & gone[:, np.newaxis] & (onward < 0))
        beyond = onward[links[nodes, slots]]
        onward[nodes, slots] = beyond[np.arange(len(beyond)), (beyond >= 0).argmax(axis=1)]
    nodes, slots = np.nonzero(lost & ~gone[:, np.newaxis])
    candidates = onward[links[nodes, slots]]
    linked = (candidates[:, :, np.newaxis] == links[nodes, np.newaxis, :]).any(axis=2)
    links[nodes, slots] = _nearest(nodes, np.where(linked, -1, candidates), vectors)
    _close_up(links, np.unique(nodes))

    # A node that only the lost ones led to would never be found again.
    links_in = np.bincount(links[~gone].ravel() + 1, minlength=len(links) + 1)[1:]
    neighbourhoods = onward[gone]
    rows, slots = np.nonzero((neighbourhoods >= 0) & (links_in[neighbourhoods] < _FEW_LINKS_IN))
    nodes = neighbourhoods[rows, slots]
    candidates = np.hstack([neighbourhoods[rows], links[nodes]])
    unfit = (links[candidates, -1] >= 0) | (links[candidates] == nodes[:, np.newaxis, np.newaxis]).any(axis=2)
    for node, source in zip(nodes, _nearest(nodes, np.where(unfit, -1, candidates), vectors), strict=True):
        if source >= 0 and links[source, -1] < 0 and node not in links[source]:
            links[source, np.argmin(links[source])] = node


def _nearest(nodes: Ints, candidates: Ints, vectors: Callable[[Ints], Points]) -> Ints:
    """For each node, the nearest other in its row of candidates, or -1 if there is none."""
    candidates = np.where(candidates == nodes[:, np.newaxis], -1, candidates)
    nearest = np.empty(len(nodes), np.int64)
    step = max(_VALUES // (candidates.shape[1] * vectors(nodes[:0]).shape[1]), 1)
    for start in range(0, len(nodes), step):
        rows = candidates[start : start + step]
        owners, slots = np.nonzero(rows >= 0)
        offsets = vectors(rows[owners, slots]) - vectors(nodes[start + owners])
        squares = np.full(rows.shape, np.inf)
        squares[owners, slots] = np.vecdot(offsets, offsets)
        nearest[start : start + step] = rows[np.arange(len(rows)), squares.argmin(axis=1)]
    return nearest


def _close_up(links: Ints, nodes: Ints) -> None:
    rows = -np.sort(-links[nodes], axis=1)
    rows[:, 1:][rows[:, 1:] == rows[:, :-1]] = -1
    links[nodes] = -np.sort(-rows, axis=1)
