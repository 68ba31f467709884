"""A seeded problem too large for brute force, whose rivals come from the plain scan on the stored matrix."""

from dataclasses import replace

import numpy as np

from nearspan.core.control import Control
from nearspan.core.fits import OPTIMAL, WITHIN_EPSILON
from nearspan.core.options import AFFINE, NON_NEGATIVE, IndexOptions
from nearspan.indexes.gram import Gram
from nearspan.search.audit import Audit
from nearspan.search.task import Task
from tests import oracle, problems


def gram_of(points, stored=True):
    """Without `stored`, under a memory limit that leaves it only the fewest rows."""
    return Gram.build(points, IndexOptions(), np.inf if stored else 0, Control())


def bounds_for(rng, n, k, style, family):
    lows, highs = problems.bounds(rng, n, k, style)
    return np.array([lows, np.maximum(highs, 0) if family in NON_NEGATIVE else highs])


class Problem:
    def __init__(self, rng, kind, family, k, most, with_options=False, ridge=0.0, bounds=None):
        self.points, self.vector = kind(rng, rng.integers(most // 2, most + 1), rng.choice([k + 2, 12, 40, 200]))
        n, options = len(self.points), {}
        if with_options:
            groups, order = rng.integers(0, k + 2, n), rng.permutation(n)
            choices = {
                "top": 4,
                "groups": groups,
                "origin": family in AFFINE,
                "include": np.sort(order[np.unique(groups[order], return_index=True)[1][: rng.integers(1, k)]]),
            }
            options = {name: value for name, value in choices.items() if rng.random() < 0.4}
        if bounds:
            options["weight_bounds"] = bounds_for(rng, n, k, bounds, family)
        ridge *= np.median(np.abs(self.points)) ** 2
        self.task = Task(self.vector[None], family, k, np.full(1, np.inf), ridge=ridge, **options)
        self.rows, self.target, self.scale = oracle.transformed(self.points, self.vector, family, ridge=ridge)
        self.gram = gram_of(self.points)
        self.plain = self.search(0)

    def search(self, rules, **changes):
        return self.gram.search(replace(self.task, rules=rules, **changes))

    def audit(self, **settings):
        """An audit that carries the plain scan's best set."""
        plain = self.plain
        if plain.status[0, 0] != OPTIMAL or np.isnan(plain.objective[0, 0]):
            return Audit(**settings)
        known = plain.indices[0, 0][plain.weights[0, 0] != 0]
        known = np.append(known, len(self.points)) if plain.origin_weight[0, 0] else known
        scale = self.scale
        return Audit(known, self.allowed(0, plain.objective[0, 0] / scale) * scale * (1 + 1e-6), **settings)

    def allowed(self, rank, distance):
        """How far an `optimal` answer may be, given the plain scan's fit of one rank. Both at unit scale."""
        rows, target, scale, plain = self.rows, self.target, self.scale, self.plain
        weights = np.append(plain.weights[0, rank], plain.origin_weight[0, rank])
        shares = weights**2 @ (rows[np.append(plain.indices[0, rank], -1)] ** 2).sum(axis=1)
        squares = weights @ weights if self.task.family in AFFINE else 0.0
        rival = oracle.Candidate(
            None, (plain.objective[0, rank] / scale) ** 2, 1e-12 * (target @ target + shares), squares
        )
        return np.sqrt(rival.allowance(np.nan_to_num(distance))) * (1 + 1e-14)

    def check(self, found, epsilon=0.0):
        """The contract, with the plain scan's fits as the rivals."""
        scale, plain = self.scale, self.plain
        for rank in np.flatnonzero(plain.status[0] == OPTIMAL):
            status, distance = found.status[0, rank], found.objective[0, rank] / scale
            if np.isnan(plain.objective[0, rank]):
                is_tie = self.task.weight_bounds is not None and np.isclose(distance * scale, plain.objective, 1e-12, 0)
                assert np.isnan(distance) or np.any(is_tie)  # an included point's copy may take its weight
                continue
            assert status != OPTIMAL or not np.isnan(distance)
            rivals = np.flatnonzero(~np.isnan(plain.objective[0]))  # one with large weights has more slack
            allowed = sorted(self.allowed(rival, distance) for rival in rivals)[rank]
            assert found.lower_bound[0, rank] / scale <= allowed
            if status == OPTIMAL:
                assert distance <= allowed
            if status == WITHIN_EPSILON:
                assert found.objective[0, rank] <= (1 + epsilon) * found.lower_bound[0, rank]
