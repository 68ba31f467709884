"""The dispersion at which a vector's counts are likeliest, as negative binomials with given means."""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals

_MOST = 1e3
_HALVINGS = 20


@kernel
def likeliest_dispersion(observed: Reals, means: Reals, weights: Reals, d: int) -> float:
    """By bisection on its logarithm, over the dimensions with weight. 0 if the counts vary no more than Poisson's."""
    largest = 0.0
    for c in range(d):
        largest = max(largest, means[c] if weights[c] > 0 else 0.0)
    low, high = min(1e-3 / largest, 1e-3), _MOST  # any less would change no weight by a thousandth
    if not (largest > 0 and _likelihood_rises(observed, means, weights, d, low)):
        return 0.0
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
