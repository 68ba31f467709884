"""Do k of some integers add up to 0? A few nearest-subspace queries decide it.

Give each integer a one of k colours, and make it the point (a, the unit vector of its colour). The vector
(0, 1/k, ..., 1/k) lies in the span of k points just when they have k colours and their integers add up to 0.

    python examples/k_sum.py
"""

from math import ceil, factorial, log

import numpy as np

from nearspan import Index


def k_sum(integers, k, miss=1e-6, seed=None):
    """The positions of k integers that add up to 0, or None. A solution is overlooked with probability `miss`."""
    integers, random = np.asarray(integers), np.random.default_rng(seed)
    largest = max(np.abs(integers).max(), 1)
    if largest * (k + 1) > 500_000:  # a sum of 1 would then be as near as the slack in a proof
        raise ValueError(f"For k = {k} the integers must be at most {500_000 // (k + 1):,} in size.")
    vector = np.r_[0.0, np.full(k, 1 / k)]
    for _ in range(ceil(k**k / factorial(k) * log(1 / miss))):  # a solution gets k colours with chance k! / k^k
        points = np.column_stack([integers / largest, np.eye(k)[random.integers(k, size=len(integers))]])
        chosen = Index(points, kind="gram").query(vector, k, "subspace", time_limit=None).indices[0]
        if (chosen >= 0).all() and integers[chosen].sum() == 0:
            return sorted(chosen.tolist())
    return None


if __name__ == "__main__":
    numbers = [8191, -3307, 5021, 977, -7919, 1213, -4099, 6607, 2898, -613]
    for k in (2, 3):
        found = k_sum(numbers, k)
        print(f"k = {k}:", found and [numbers[position] for position in found])
