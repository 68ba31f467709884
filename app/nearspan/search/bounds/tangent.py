"""Few needed points from a relaxation that is itself below the goal, for non-negative weights.

Let u be any vector with u . q >= sqrt(goal) |u|. Its hyperplane then keeps the goal's distance from the target q, so
every improving set holds a point p with u . p > 0. The residual r of a node's base is such a vector, but half of the
points or more lie on its positive side. The residual s of the relaxation's optimum has none there, but is too short.
Between the two lies a u that just touches the goal's sphere, and it leaves few.

Sound for any node whose weights are all non-negative, given the gradients at an iterate where no point of the base has
a positive one. Then u . p <= 0 for the base, and the point must be a candidate.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.simd import LANES, bits, count_bits, load, store, where
from nearspan.search.bounds.relaxation import in_base
from nearspan.search.bounds.state import UNPRICED, Relaxation
from nearspan.search.clock import record, spend
from nearspan.search.costs import gains_work
from nearspan.search.goals import goal_of
from nearspan.search.rules import TANGENT, Activity, Event
from nearspan.search.state import Node, Search

_MARGIN = 1e-11  # of the target's squared length, added to the goal: the root of a quadratic must not round inward


@kernel
def narrow_by_tangent(search: Search, node: Node, fit: Relaxation) -> None:
    """Replace the needed points by those on u's positive side, if they are fewer. `fit` must be the last one priced."""
    problem, gradients, flags, count = search.problem, search.pricing.gradients, search.priorities, 0
    if search.pricing.count == UNPRICED or node.places > 3 or not search.rules & TANGENT:
        return
    share = _share_of_base(node, fit, goal_of(search, node) + _MARGIN * problem.target_squared)
    if not 0 < share < 1:
        return
    floor = -_MARGIN * np.sqrt(problem.target_squared)
    for j in range(0, problem.width, LANES):
        scales = load(node.open, j)
        scores = (1 - share) * load(gradients, j) + share * (load(node.correlations, j) * scales)
        needed = where(scores > floor, scales, 0.0)
        store(flags, j, needed)
        count += count_bits(bits(needed > 0.0))
    spend(search.clock, Activity.GAINS, gains_work(problem.prices))
    if count < node.needed_count:
        node.needed, search.priorities, node.needed_count = flags, node.needed, count
        record(search.clock, Event.TANGENT_NARROWED)


@inline
def _share_of_base(node: Node, fit: Relaxation, goal: float) -> float:
    """The least t for which u = s + t (r - s) will do, or 1 if there is none below that."""
    far, near = node.residual_squared, fit.value
    if not 0 < near < goal < far:
        return 1.0
    between = far  # s . r
    for i in range(fit.size):
        between -= 0.0 if in_base(node, fit.points[i]) else fit.weights[i] * node.correlations[fit.points[i]]
    # With u = s + m r, (u . q)² = goal |u|² is a m² + 2 b m = c.
    a, b, c = far * (far - goal), near * far - goal * between, near * (goal - near)
    root = np.sqrt(b * b + a * c)
    ratio = c / (b + root) if b > 0 else (root - b) / a
    return float(ratio / (1 + ratio))
