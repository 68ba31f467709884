"""The stored form of the paper's structures: for each base, a range tree whose last level holds hnswlib graphs.

A base is a set of points, and F its span or affine hull. Any x has a foot on F, with coefficients lam(x) over the
base, a height h(x) above F and a unit direction u(x) away from it. A base's tree holds other points under the keys
lam_i(p) / h(p), one a level, and each graph holds their directions. A bouquet is a tree with no keys: one graph.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nearspan.core.arrays import Floats, Ints

LEAF_SIZE = 256  # smaller sets are scanned: an hnswlib index costs 2.5 MiB however few vectors it holds

# The columns of `Forest.nodes`. A node covers `order[START:END]`. It is a graph if GRAPH >= 0, and a branch on the
# key LEVEL if LOWER >= 0: WHOLE is then the same points under the remaining keys, or -1. Any other node is scanned.
START, END, GRAPH, LEVEL, WHOLE, LOWER, UPPER = range(7)


class Forest(NamedTuple):
    """Flat arrays for b bases with e entries in all. An entry is one point as seen from one base."""

    bases: Ints  # b x size points, padded with -1
    starts: Ints  # b + 1: where each base's entries begin
    roots: Ints  # b nodes, or -1 where the base's entries are scanned
    points: Ints  # e
    heights: Floats  # e
    keys: Floats  # levels x e
    breakpoints: Floats  # levels x e: each base's keys, sorted
    nodes: Ints  # nodes x 7
    order: Ints  # entries
    graph_bases: Ints  # the base of each graph


@dataclass
class Planter:
    """Lays out the trees of a forest, and lists the entries of each graph that they need."""

    keys: Floats
    nodes: list[list[int]] = field(default_factory=list)
    order: list[Ints] = field(default_factory=list)
    graphs: list[Ints] = field(default_factory=list)
    _used: int = 0

    def plant(self, entries: Ints, level: int = 0, whole: bool = True) -> int:
        """The root of a tree on `entries`, for the keys from `level` on.

        A range bounds each key from above only. An upper half that lies within it has a parent that does too, so
        upper halves need no `whole` structure.
        """
        number = len(self.nodes)
        node = [self._used, self._used + len(entries), -1, level, -1, -1, -1]
        self.nodes.append(node)
        if level < len(self.keys):
            entries = entries[np.argsort(self.keys[level, entries], kind="stable")]
        self.order.append(entries)
        self._used += len(entries)
        if len(entries) < LEAF_SIZE:
            return number
        if level == len(self.keys):
            node[GRAPH] = len(self.graphs)
            self.graphs.append(entries)
        else:
            half = len(entries) // 2
            node[WHOLE] = self.plant(entries, level + 1) if whole else -1
            node[LOWER] = self.plant(entries[:half], level)
            node[UPPER] = self.plant(entries[half:], level, whole=False)
        return number


class TreeSize(NamedTuple):
    graphs: int
    vectors: int  # in the graphs
    slots: int  # in `order`


def tree_size(count: int, levels: int) -> TreeSize:
    """What `Planter.plant` would lay out for `count` entries."""
    known: dict[tuple[int, int, bool], tuple[int, ...]] = {}

    def size(count: int, levels: int, whole: bool) -> tuple[int, ...]:
        if count < LEAF_SIZE:
            return 0, 0, count
        if levels == 0:
            return 1, count, count
        if (count, levels, whole) not in known:
            parts = [(0, 0, count), size(count // 2, levels, True), size(count - count // 2, levels, False)]
            parts += [size(count, levels - 1, True)] if whole else []
            known[count, levels, whole] = tuple(map(sum, zip(*parts, strict=True)))
        return known[count, levels, whole]

    return TreeSize(*size(count, levels, True)) if count >= LEAF_SIZE else TreeSize(0, 0, 0)
