"""Growing and then improving fits: ask the atlas what a residual lacks, and search the best replies exactly."""

from dataclasses import dataclass, replace
from math import comb
from time import monotonic
from typing import Self

import numpy as np

from nearspan.arrays import Bools, Floats, Ints, Points
from nearspan.indexes.graph.atlas import Atlas
from nearspan.indexes.graph.shortlist import Rules, shortlist
from nearspan.indexes.pools import search_pools
from nearspan.indexes.protocol import Found, Task
from nearspan.indexes.views import Centred, unit
from nearspan.options import AFFINE, NON_NEGATIVE
from nearspan.report import combine

DEFAULT_EF = 32
FEW = 320
T = dict(sieve=8, narrow=24, wide=128, near=1.0, rounds=8, gain=1e-3, sets=3e6, patience=1)


@dataclass(frozen=True, slots=True)
class Pursuit:
    points: Points
    angles: Atlas
    distances: Atlas
    rules: Rules
    everyone: Ints | None
    block: int

    @classmethod
    def of(cls, points: Points, angles: Atlas, distances: Atlas, task: Task) -> Self:
        n, d = points.shape
        affine, weights = task.family in AFFINE, task.dimension_weights
        everyone = None
        if task.allowed is None:
            everyone = np.arange(n) if n <= FEW else None
        elif np.count_nonzero(task.allowed) <= FEW:
            everyone = np.flatnonzero(task.allowed)
        elif affine:
            distances = replace(distances, sketch=distances.sketch.only(task.allowed))
        else:
            angles = replace(angles, sketch=angles.sketch.only(task.allowed))
        rules = Rules(
            affine=affine,
            signed=task.family not in NON_NEGATIVE,
            intercept=task.intercept,
            roots=np.ones(d) if weights is None else np.sqrt(weights / weights.max()),
            allowed=np.empty(0, np.bool_) if task.allowed is None else task.allowed,
            groups=np.empty(0, np.int64) if task.groups is None else task.groups,
            include=task.include,
            next_copy=(distances if affine else angles).cloud.next_copy,
        )
        return cls(points, angles, distances, rules, everyone, 32)

    def search(self, task: Task) -> Found:
        m, ef = len(task.vectors), task.ef or DEFAULT_EF
        deadline = monotonic() + task.seconds.sum()
        task = replace(task, control=task.control.silent())
        if self.everyone is not None:
            return self._fit(task, np.tile(self.everyone, (m, 1)), deadline)
        narrow = T["narrow"] + task.k + task.top
        start = Found.empty(m, 1, len(task.include))
        start.indices[:] = task.include
        replies = [self._ask(task, task.vectors, ef), self._spread(task)]
        if self.rules.signed and not (self.rules.affine and not task.origin):
            replies.append(self._ask(task, -task.vectors, ef // 4 + 1))
        pools = self._shortlist(task, start, replies, narrow)
        size = len(task.include) + 1
        while size < task.k and monotonic() < deadline:
            found = search_pools(self.points, replace(task, k=size, top=1, seconds=np.zeros(m)), pools)
            pools = self._shortlist(task, found, [pools, *self._probe(task, found, ef)[0]], narrow)
            size += 1 + size // 6
        best = self._fit(task, pools, deadline)
        rows = np.flatnonzero(~best.exact()[:, -1])
        pools = pools[rows]
        calm = np.zeros(m, int)
        for number in range(T["rounds"] if len(task.include) < task.k else 0):
            if len(rows) == 0 or monotonic() > deadline:
                break
            part, found = task.rows(rows), best.rows(rows)
            if task.k - len(task.include) > 1:
                near = self._targets(part, found)[2].any(axis=1)
                rows, pools, part, found = rows[near], pools[near], part.rows(near), found.rows(near)
                if len(rows) == 0:
                    break
            pools = self._shortlist(part, found, [pools, *self._probe(part, found, ef)[0]], T["wide"] + task.top)
            new = self._fit(part, pools, deadline)
            better = ~(new.distance[:, 0] > found.distance[:, 0] * (1 + 1e-12))
            going = new.distance[:, 0] < found.distance[:, 0] * (1 - T["gain"])
            best.put(rows[better], new.rows(better))
            going &= ~new.exact()[:, -1]
            rows, pools = rows[going], pools[going]
        return best

    def _fit(self, task: Task, pools: Ints, deadline: float) -> Found:
        m, p = pools.shape
        quick = comb(p, min(task.k - len(task.include), p // 2)) <= T["sets"]
        seconds = max(deadline - monotonic(), 0.0) / m if quick else 0.0
        return search_pools(self.points, replace(task, seconds=np.full(m, seconds)), pools)

    def _spread(self, task: Task) -> Ints:
        some = np.linspace(0, len(self.points) - 1, 16).astype(np.int64)
        if task.allowed is not None:
            some = np.flatnonzero(task.allowed)[:16]
        return np.tile(some, (len(task.vectors), 1))

    def _ask(self, task: Task, targets: Floats, ef: int) -> Ints:
        replies = []
        if self.rules.affine:
            replies.append(self.distances.cloud.neighbours.nearest(self.distances.cloud.view(targets), ef))
        if not self.rules.affine or task.origin:
            replies.append(self.angles.cloud.neighbours.nearest(unit(targets), ef))
        return np.concatenate(replies, axis=1)

    def _targets(self, task: Task, found: Found) -> tuple[Floats, Floats, Bools, Floats]:
        indices, weights = found.indices[:, 0], found.weights[:, 0]
        fitted = combine(self.points, indices, weights)
        residuals = (task.vectors - fitted - found.intercept[:, :1]) * self.rules.roots**2
        directions = unit(residuals)
        lengths = np.vecdot(residuals, directions)[:, np.newaxis]
        if self.rules.affine:
            view = self.distances.cloud.view
            assert isinstance(view, Centred)
            sizes = view.scale * self.distances.sketch.spread
        else:
            chosen = self.points[indices.ravel()]
            sizes = np.vecdot(chosen, unit(chosen)).reshape(indices.shape) * self.angles.sketch.spread
        near = lengths < T["near"] * np.abs(weights) * sizes
        return fitted, residuals, near, directions

    def _probe(self, task: Task, found: Found, ef: int) -> tuple[list[Ints], Bools]:
        indices, weights = found.indices[:, 0], found.weights[:, 0]
        fitted, residuals, near, directions = self._targets(task, found)
        atlas = self.distances if self.rules.affine else self.angles
        pivots = atlas.cloud.view(fitted) if self.rules.affine else np.zeros_like(fitted)
        taken = indices[:, :0] if task.groups is None else np.where(indices < 0, -1, task.groups[indices])
        replies = [
            atlas.sketch.most_correlated(
                directions, pivots, T["sieve"] * ef, signed=self.rules.signed, groups=task.groups, taken=taken
            )
        ]
        rows, places = near.nonzero()
        if len(rows):
            targets = self.points[indices[rows, places]] + residuals[rows] / weights[rows, places, np.newaxis]
            nearest = self._ask(task, targets, ef)
            spread = np.full((*near.shape, nearest.shape[1]), -1)
            spread[rows, places] = nearest
            replies.append(spread.reshape(len(near), -1))
        return replies, near.any(axis=1)

    def _shortlist(self, task: Task, found: Found, replies: list[Ints], width: int) -> Ints:
        members = np.full(len(task.vectors), -1) if task.members is None else task.members
        return shortlist(
            self.points,
            task.vectors,
            members,
            np.ascontiguousarray(found.indices[:, 0]),
            found.origin_weight[:, 0] != 0,
            np.sort(np.concatenate(replies, axis=1), axis=1),
            width,
            self.rules,
        )
