"""What is known of the sets that an unfinished proof has not seen.

The root's open candidates have a bound of their own. But the deepest open node's bound is hardly higher, since a
depth-first walk strikes few points early, and the least over the open nodes would not rise with time. So they are
searched again under a *ceiling*: a goal below the true one, which closes nodes sooner. Each pass that ends shows that
no set is below its ceiling, and the next has a higher one.
"""

import numpy as np

from nearspan.jit.compiler import kernel
from nearspan.jit.interpreter import now
from nearspan.jit.memory import copy
from nearspan.search import tree
from nearspan.search.bounds.state import IN_USE, UNTRIED
from nearspan.search.clock import RUNNING, record
from nearspan.search.goals import largest_blur, set_goal
from nearspan.search.rules import CEILINGS, Event
from nearspan.search.sharing import sign_off
from nearspan.search.state import Search

_FIRST_STEP = 1 / 256  # of the way from the root's bound to the goal, in merits
_GROWTH = 2.5  # of the work from one pass to the next


@kernel
def raise_floor(search: Search, floor: float) -> float:
    """A key that no unseen set goes below, from one that is known. Infinite if the goal is proven after all."""
    best, clock, root, width = search.best, search.clock, search.root, search.problem.width
    if not search.rules & CEILINGS or best.count < best.top or root.places < 3:
        return floor
    sign_off(search)
    threads, search.sharing.threads, search.sharing.next_post = search.sharing.threads, 1, np.inf
    has_inverse = search.problem.signed and search.inverse.of_root == IN_USE
    start = search.side_root if has_inverse else root  # the inverse is that of the root with no strikes
    candidates, count, given_count, places = search.unseen, start.open_count, start.given_count, start.places
    copy(candidates, start.open, width)
    step, last_work = _FIRST_STEP * (np.sqrt(best.goal_key) - np.sqrt(floor)), np.inf
    deadline, clock.deadline = clock.deadline, (3 * now() + clock.deadline) / 4  # if no rule helps, no pass will end
    while clock.stopped == RUNNING and floor < best.goal_key:
        began, best.ceiling = clock.work, (np.sqrt(floor) + step) ** 2
        set_goal(search)
        copy(root.open, candidates, width)
        root.open_count, root.given_count, root.places, root.bounding = count, given_count, places, UNTRIED
        tree.prove(search)
        if clock.stopped == RUNNING:
            floor = best.ceiling
            record(clock, Event.CEILING_PROVEN)
        work, best.ceiling, clock.deadline = clock.work - began + 1, np.inf, deadline
        set_goal(search)
        step, last_work = step * min(np.log(_GROWTH) / np.log(max(work / last_work, 1.1)), 2.0), work
    search.sharing.threads = threads
    is_proven = floor >= best.goal_key and largest_blur(search) == 0  # the root's bound includes what blurs a fit
    return np.inf if is_proven else floor
