"""Brute force with no Gram matrix, and the contract that an answer must keep against it."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

AFFINE = ("flat", "simplex")
NON_NEGATIVE = ("simplex", "cone")


@dataclass
class Candidate:
    points: frozenset  # those with non-zero weight; n stands for the origin
    squared: float
    slack: float  # without the part that depends on the answer's distance
    weight_squares: float

    def allowance(self, distance):
        return self.squared + self.slack + 1e-6 * self.weight_squares * distance**2


def transformed(points, vector, family, dimension_weights=None, intercept=False, ridge=0.0):
    """The points and the origin as rows, and the target, in plain least squares at unit scale. Also that scale."""
    weights = np.ones(len(vector)) if dimension_weights is None else np.asarray(dimension_weights, float)
    kept = (weights > 0) & ~np.isnan(vector)
    rows, weights = np.vstack([points, np.zeros(len(vector)), vector])[:, kept], weights[kept]
    if family in AFFINE:
        rows = rows - rows[-1]
    if intercept:
        rows = rows - rows[:, :1]
        rows = rows - np.average(rows, axis=1, weights=weights)[:, None]
    rows = rows * np.sqrt(weights)
    if ridge:
        rows = np.hstack([rows, np.sqrt(ridge) * np.eye(len(rows), len(points))])
    sizes = np.abs(rows).max(axis=1)
    scale = sizes[-1] or (sizes[sizes > 0].min() if sizes.any() else 1.0)
    return rows[:-1] / scale, rows[-1] / scale, scale


def least_squares(rows, target, family, whole=1.0):
    """Weights by SVD, which for an affine family add up to `whole`. None where the rows are dependent."""
    if family in AFFINE:
        anchor = np.abs(rows).max(axis=1).argmin()
        others = least_squares(np.delete(rows, anchor, 0) - rows[anchor], target - whole * rows[anchor], "subspace")
        return None if others is None else np.insert(others, anchor, whole - others.sum())
    sizes = np.abs(rows).max(axis=1, initial=0)
    if not sizes.all():
        return None
    weights, _, rank, _ = np.linalg.lstsq((rows / sizes[:, None]).T, target, rcond=1e-12)
    return weights / sizes if rank == len(rows) else None


def within(rows, target, family, lows, highs):
    """Every feasible fit that holds some weights at bounds and gives the rest least squares. The best is among them."""
    lows = np.maximum(lows, 0.0) if family in NON_NEGATIVE else lows
    choices = [[np.nan, *{bound for bound in pair if np.isfinite(bound)}] for pair in zip(lows, highs, strict=True)]
    for held in product(*choices):
        weights = np.array(held, float)
        free = np.isnan(weights)
        weights[free] = 0.0
        if free.any():
            others = least_squares(rows[free], target - weights @ rows, family, 1 - weights.sum())
            weights[free] = np.nan if others is None else others
        elif family in AFFINE and abs(weights.sum() - 1) > 1e-15 * len(rows):
            continue
        if ((lows <= weights) & (weights <= highs)).all():
            yield weights


def candidates(points, vector, family, k, *, exclude=(), include=(), groups=None, origin=False, bounds=None, **metric):
    """The best fit on each allowed set of points, nearest first, each set of non-zero weights once. Also the scale.

    `bounds` is 2 x (n + 1), as in a task.
    """
    rows, target, scale = transformed(np.asarray(points, float), np.asarray(vector, float), family, **metric)
    n, solved, found = len(points), {}, {}

    def candidate(chosen, weights):
        own = rows[list(chosen)]
        residual, shares = weights @ own - target, weights**2 * (own**2).sum(axis=1)
        used = frozenset(np.array(chosen)[np.abs(weights) > 1e-11].tolist())
        squares = weights @ weights if family in AFFINE else 0.0
        return Candidate(used, residual @ residual, 1e-12 * (target @ target + shares.sum()), squares)

    def solve(chosen):
        if chosen not in solved:
            solved[chosen] = None
            weights = least_squares(rows[list(chosen)], target, family) if chosen or family not in AFFINE else None
            if weights is not None and not (family in NON_NEGATIVE and (weights < 0).any()):
                solved[chosen] = candidate(chosen, weights)
        return solved[chosen]

    def fits_on(whole):
        if bounds is not None:
            own = list(whole)
            return [candidate(whole, weights) for weights in within(rows[own], target, family, *bounds[:, own])]
        faces = [face for count in range(len(whole) + 1) for face in combinations(whole, count)] if given else [whole]
        return [fit for fit in map(solve, faces) if fit is not None]

    given = [*include, n] if origin else [*include]
    free = [j for j in range(n) if j not in exclude and j not in include]
    for size in range(k - len(include) + 1):
        for chosen in combinations(free, size):
            if groups is not None and len({groups[j] for j in (*chosen, *include)}) < size + len(include):
                continue
            if fits := fits_on((*chosen, *given)):
                best = min(fits, key=lambda fit: fit.squared + fit.slack)
                found.setdefault(best.points, best)
    return sorted(found.values(), key=lambda fit: fit.squared), scale


def check_fit(
    fits, row, points, vector, family, k, *, exclude=(), include=(), groups=None, origin=False, bounds=None, **metric
):
    """The fit is feasible, listed as documented, and its distance is that of its weights."""
    points, indices, weights = np.asarray(points, float), fits.indices[row], fits.weights[row]
    used = indices[indices >= 0].tolist()
    assert indices.shape == weights.shape == (k,)
    assert (indices[len(used) :] == -1).all()
    assert not weights[len(used) :].any()
    assert len(set(used)) == len(used)
    assert set(include) <= set(used)
    assert not set(exclude) & set(used)
    assert all(weight != 0 or j in include for j, weight in zip(used, weights, strict=False))
    assert (np.diff(np.abs(weights)) <= 0).all()
    if groups is not None:
        assert len({groups[j] for j in used}) == len(used)
    every = np.zeros(len(points) + 1)
    every[used], every[-1] = weights[: len(used)], fits.origin_weight[row] if origin else 0.0
    if family in NON_NEGATIVE:
        assert (every >= 0).all()
    if bounds is not None:
        chosen = [*used, -1] if origin else used
        assert (bounds[0, chosen] <= every[chosen]).all()
        assert (every[chosen] <= bounds[1, chosen]).all()
    if family in AFFINE:
        assert abs(every.sum() - 1) <= 1e-14 * np.abs(every).sum()
    rows, target, scale = transformed(points, np.asarray(vector, float), family, **metric)
    rounding = 1e-14 * (np.abs(every) @ np.linalg.norm(rows, axis=1) + np.linalg.norm(target))
    residual = every @ rows - target
    plain = residual[: -len(points)] if metric.get("ridge") else residual
    assert abs(np.linalg.norm(plain) - fits.distance[row] / scale) <= rounding
    assert abs(np.linalg.norm(residual) - fits.objective[row] / scale) <= rounding
    assert 0 <= fits.lower_bound[row] <= fits.objective[row]


def check(fits, row, points, vector, family, k, epsilon=0.0, **options):
    """Whatever the answer's status and lower bound claim is true."""
    rivals, scale = candidates(points, vector, family, k, **options)
    if not rivals:
        assert fits.status[row] == "infeasible"
        assert np.isnan(fits.distance[row])
        return rivals, scale
    check_fit(fits, row, points, vector, family, k, **options)
    distance, bound = fits.objective[row] / scale, fits.lower_bound[row] / scale
    least = min(rival.allowance(distance) for rival in rivals)
    assert bound**2 <= least * (1 + 1e-14)
    if fits.status[row] == "optimal":
        assert distance**2 <= least * (1 + 1e-14), (distance, np.sqrt(least))
    if fits.status[row] == "within_epsilon":
        assert fits.objective[row] <= (1 + epsilon) * fits.lower_bound[row]
    return rivals, scale
