"""Brute force for one set and many vectors, on the original numbers."""

from itertools import combinations
from math import comb, log

import numpy as np

from tests.oracle import transformed

EXACT = 1e-13


def scene(kind, rng, n, d, m):
    """A kind's points and vector, and further vectors: copies of it, noisy mixtures of a few points, zeros."""
    points, vector = kind(rng, n, d)
    shared = points[rng.choice(len(points), min(len(points), rng.integers(1, 5)), replace=False)]
    mixtures = rng.dirichlet(np.ones(len(shared)), m) @ shared
    noise = rng.choice([0, 1e-9, 1e-5, 0.01, 0.1, 1]) * np.abs(mixtures).mean() * rng.normal(size=mixtures.shape)
    vectors = (mixtures + noise) * (rng.random((m, 1)) < 0.9)
    vectors[: rng.choice([0, 1, m // 2 + 1])] = vector
    return points, vectors


class BruteForce:
    """`fits` maps each allowed set to its squared distance and its slack, with the vectors' squares adding up to 1."""

    def __init__(self, points, vectors, k, criterion=None, exclude=(), include=(), groups=None, **metric):
        rows = transformed(np.vstack([points, vectors]), np.zeros(points.shape[1]), "subspace", **metric)
        rows, scale = rows[0][:-1], rows[2]
        self.points, self.vectors = unit(rows[: len(points)]), unit(rows[len(points) :].reshape(1, -1))
        self.vectors = self.vectors.reshape(len(vectors), -1)
        self.unit = scale * np.vdot(rows[len(points) :], self.vectors)
        self.m, self.d = self.vectors.shape
        self.criterion, self.usable = criterion, len(points) - len(exclude)
        self.k = max(min(k, self.d // 2), len(include)) if criterion else k
        free = [j for j in range(len(points)) if j not in exclude and j not in include]
        self.fits = {}
        for size in range(min(self.k - len(include), len(free)) + 1):
            sets = [(*include, *chosen) for chosen in combinations(free, size)]
            sets = [each for each in sets if groups is None or len({groups[j] for j in each}) == len(each)]
            if sets:
                self.fits.update(zip(map(frozenset, sets), zip(*self.solve(np.array(sets, int)))))  # noqa: B905

    def solve(self, sets, ridge=1e-12):
        """The weights that make squared distance + slack least, which are the hardest on a claim."""
        left, singular, right = np.linalg.svd(self.points[sets], full_matrices=False)
        weights = self.vectors @ right.mT * (singular / (singular**2 + ridge))[:, None] @ left.mT
        squared = ((self.vectors - weights @ self.points[sets]) ** 2).sum(axis=(1, 2))
        return squared, 1e-12 * (1 + (weights**2).sum(axis=(1, 2)))

    def penalty(self, size):
        each = {None: 0, "aic": 2}.get(self.criterion, log(self.d))
        sets = sum(comb(self.usable, fewer) for fewer in range(size + 1))
        return self.m * each * size + (2 * log(sets) if self.criterion == "ebic" else 0)

    def factor(self, size):
        return np.exp(self.penalty(size) / (self.m * self.d))

    def ranked(self):
        factors = [self.factor(size) for size in range(self.k + 1)]
        return sorted(self.fits, key=lambda chosen: factors[len(chosen)] * sum(self.fits[chosen]))

    def check(self, indices, distance, lower_bound, status, score=None, epsilon=0.0):
        """Whatever the answer claims is true."""
        chosen = frozenset(indices)
        assert len(chosen) == len(indices)
        assert chosen in self.fits
        assert 0 <= lower_bound <= distance
        squared, bound = ((value / (self.unit or 1.0)) ** 2 for value in (distance, lower_bound))
        assert squared <= sum(self.fits[chosen])
        plain = self.solve(np.array([list(chosen)], int), ridge=1e-22)
        assert np.sqrt(squared) >= np.sqrt(plain[0][0]) - 1e-8 * np.sqrt(plain[1][0])
        no_larger = [sum(fit) for each, fit in self.fits.items() if not self.criterion or len(each) <= len(chosen)]
        assert bound <= min(no_larger)
        if status != "unproven":
            best = self.ranked()[0]
            leeway = (1 + epsilon) ** 2 if status == "within_epsilon" else 1
            assert squared <= EXACT or (
                self.factor(len(chosen)) * squared <= self.factor(len(best)) * sum(self.fits[best]) * leeway
            )
            assert squared <= EXACT or distance <= lower_bound * (1 + epsilon) * (1 + 1e-15)
        if self.criterion and squared <= EXACT:
            assert score == -np.inf
            exact = [len(each) for each, (rest, slack) in self.fits.items() if rest < EXACT / 2 and slack < 1e-10]
            assert status == "unproven" or len(chosen) <= min(exact, default=len(chosen))
        elif self.criterion:
            values = self.m * self.d
            expected = values * (2 * log(distance) - log(values)) + self.penalty(len(chosen))
            assert abs(score - expected) <= 1e-9 * (1 + abs(expected))


def unit(rows):
    largest = np.abs(rows).max(axis=1, keepdims=True)
    rows = rows / np.where(largest > 0, largest, 1)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
