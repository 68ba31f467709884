"""Following an audit's known set down the tree.

The tree asks before and after each step whether a node still leads to that set. If a step loses it while the best fit
so far is farther, the first such node is reported.
"""

from nearspan.jit.compiler import inline, kernel
from nearspan.search.clock import RUNNING
from nearspan.search.state import Node, Search


@inline
def can_reach(search: Search, node: Node) -> bool:
    """Whether the known set is the node's base and some of its candidates."""
    return search.known.size > 0 and _still_to_choose(search, node, False) >= 0


@inline
def leads_to(search: Search, node: Node) -> bool:
    """Whether it is that, and has a needed point too."""
    return search.known.size > 0 and node.needed_count > 0 and _still_to_choose(search, node, True) > 0


@kernel
def _still_to_choose(search: Search, node: Node, only_needed: bool) -> int:
    """How many of the known points are candidates, or -1 if the node cannot reach the set."""
    known, in_base, count = search.known, 0, 0
    for place in range(known.size):
        point, depth = known.points[place], node.depth
        while depth > 0 and node[depth - node.depth].point != point:
            depth -= 1
        if depth == 0 and node.open[point] == 0:
            return -1
        in_base += depth > search.root.depth
        count += depth == 0 and (node.needed[point] > 0 or not only_needed)
    return count if in_base == node.depth - search.root.depth else -1


@kernel
def ruled_out(search: Search, node: Node) -> None:
    """A step at this node has ruled out the known set."""
    known, best = search.known, search.best
    is_farther = best.count == 0 or best.fits.squared > (known.distance * search.problem.loss_scale) ** 2
    if is_farther and search.clock.stopped == RUNNING and known.report[0] < 0:
        known.report[0] = search.clock.last_event
        for up in range(node.depth):
            known.report[node.depth - up] = node[-up].point
