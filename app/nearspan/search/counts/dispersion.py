"""The dispersion at which a vector's counts are likeliest, as negative binomials with given means."""

from math import lgamma

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals

_MOST = 1e3
_HALVINGS = 20
_PROBES = (10.0, 1.0, 0.1, 0.01, 1e-3, 1e-4)


@kernel
def likeliest_dispersion(observed: Reals, means: Reals, weights: Reals, d: int) -> float:
    """Over the dimensions with weight. 0 if the counts vary no more than Poisson's."""
    largest = 0.0
    for c in range(d):
        largest = max(largest, means[c] if weights[c] > 0 else 0.0)
    if not largest > 0:
        return 0.0
    low = min(1e-3 / largest, 1e-3)  # any less would change no weight by a thousandth
    if _likelihood_rises(observed, means, weights, d, low):
        return _peak_above(observed, means, weights, d, low)
    for probe in _PROBES:  # a few large counts that are fitted closely make a peak at 0, and the rest may make a higher
        if probe > low and _likelihood_rises(observed, means, weights, d, probe):
            peak = _peak_above(observed, means, weights, d, probe)
            return peak if _gain_on_poisson(observed, means, weights, d, peak) > 0 else 0.0
    return 0.0


@kernel
def _gain_on_poisson(observed: Reals, means: Reals, weights: Reals, d: int, dispersion: float) -> float:
    """In the logarithm of the likelihood."""
    shape, gain = 1 / dispersion, 0.0
    for c in range(d):
        if weights[c] > 0:
            own = lgamma(observed[c] + shape) - lgamma(shape) - observed[c] * np.log(shape)
            gain += weights[c] * (own - (observed[c] + shape) * np.log1p(means[c] / shape) + means[c])
    return gain


@kernel
def _peak_above(observed: Reals, means: Reals, weights: Reals, d: int, low: float) -> float:
    """By bisection on the dispersion's logarithm. The likelihood must rise at `low`."""
    high = _MOST
    for _ in range(_HALVINGS):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if _likelihood_rises(observed, means, weights, d, middle) else (low, middle)
    return float(np.sqrt(low * high))


@kernel
def _likelihood_rises(observed: Reals, means: Reals, weights: Reals, d: int, dispersion: float) -> bool:
    """Whether the derivative in 1 / dispersion is negative. Its large terms are cancelled by hand."""
    shape, slope = 1 / dispersion, 0.0
    at_zero = _digamma_less_log(shape)
    for c in range(d):
        if weights[c] > 0:
            error = (observed[c] - means[c]) / (shape + means[c])
            slope += weights[c] * (np.log1p(error) - error + (_digamma_less_log(observed[c] + shape) - at_zero))
    return slope < 0


@inline
def _digamma_less_log(x: float) -> float:
    """By the recurrence up to 6, and then the asymptotic series."""
    start, steps = x, 0.0
    while x < 6:
        steps, x = steps + 1 / x, x + 1
    inverse = 1 / (x * x)
    series = -0.5 / x - inverse * (1 / 12 - inverse * (1 / 120 - inverse * (1 / 252 - inverse / 240)))
    return float(series + (np.log(x / start) - steps if steps else 0.0))
