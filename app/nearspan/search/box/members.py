"""The members of a `BoxFit`: which points it has, their Gram entries, and which of them are free to move."""

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Integers, Reals, fill
from nearspan.search.bounds.nnls import append, next_row, remove
from nearspan.search.box.state import BoxFit
from nearspan.search.gram.rows import gram_entry
from nearspan.search.state import GramProblem, Node, Search


@kernel
def clear(problem: GramProblem, fit: BoxFit) -> None:
    fit.size = fit.free.size = 0
    fill(fit.place_of, -1, problem.width)


@kernel
def list_base(search: Search, node: Node) -> None:
    """Put the node's base in `search.box.listed`."""
    for up in range(node.depth):
        search.box.listed[node.depth - 1 - up] = node[-up].point


@kernel
def assign(search: Search, fit: BoxFit, chosen: Integers, count: int, candidates: Reals, keeps: bool) -> None:
    """Make the `count` chosen points members, within their bounds. The members that stay keep their weights.

    With `keeps`, members that are flagged among the `candidates` stay too, and may also have weight 0.
    """
    box = search.box
    for i in range(count):
        if fit.place_of[chosen[i]] >= 0:
            fit.points[fit.place_of[chosen[i]]] = -1 - chosen[i]  # marks it until the loop below
    for place in range(fit.size - 1, -1, -1):
        point = fit.points[place]
        if point < 0:
            point = fit.points[place] = -1 - point
            fit.lows[place], fit.highs[place] = box.lows[point], box.highs[point]
        elif keeps and candidates[point] > 0:
            allow_zero(search, fit, place)
        else:
            drop(fit, place)
    for i in range(count):
        if fit.place_of[chosen[i]] < 0:
            add(search, fit, chosen[i])


@inline
def allow_zero(search: Search, fit: BoxFit, place: int) -> None:
    """Widen a member's bounds to those of a candidate, which may be left out."""
    box, point = search.box, fit.points[place]
    fit.lows[place], fit.highs[place] = (
        0.0 if box.is_positive else min(box.lows[point], 0.0),
        max(box.highs[point], 0.0),
    )


@kernel
def add(search: Search, fit: BoxFit, point: int) -> None:
    """As the last member, held at weight 0."""
    problem, room = search.problem, fit.room
    place, fit.size = fit.size, fit.size + 1
    for i in range(place):
        other = fit.points[i]
        entry = gram_entry(problem.rows, point, other) + (problem.lift[other] + problem.lift[point])
        fit.gram[place * room + i] = fit.gram[i * room + place] = entry
    fit.gram[place * room + place] = problem.heights[point]
    fit.points[place], fit.place_of[point], fit.weights[place], fit.is_free[place] = point, place, 0.0, 0
    fit.lows[place], fit.highs[place] = search.box.lows[point], search.box.highs[point]


@kernel
def drop(fit: BoxFit, place: int) -> None:
    """The last member takes the place."""
    if fit.is_free[place]:
        hold(fit, place)
    fit.size -= 1
    last, room, point = fit.size, fit.room, fit.points[place]
    for i in range(last):
        fit.gram[place * room + i] = fit.gram[i * room + place] = fit.gram[last * room + (last if i == place else i)]
    fit.points[place], fit.weights[place], fit.is_free[place] = fit.points[last], fit.weights[last], fit.is_free[last]
    fit.lows[place], fit.highs[place] = fit.lows[last], fit.highs[last]
    fit.place_of[fit.points[place]] = place
    fit.place_of[point] = -1


@kernel
def release(fit: BoxFit, place: int) -> bool:
    """Let a held member's weight move. False if it is dependent on those that do."""
    free, row = fit.free, next_row(fit.free)
    for i in range(free.size):
        row[i] = fit.gram[place * fit.room + fit.place_of[free.points[i]]]
    fit.is_free[place] = append(free, fit.points[place], fit.gram[place * fit.room + place], 1.0)
    return bool(fit.is_free[place])


@kernel
def hold(fit: BoxFit, place: int) -> None:
    i = 0
    while fit.free.points[i] != fit.points[place]:
        i += 1
    remove(fit.free, i)
    fit.is_free[place] = 0
