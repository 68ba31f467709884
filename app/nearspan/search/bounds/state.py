"""What the bounds keep, and the room that it takes."""

from nearspan.jit.arena import Arena, integers, new, reals
from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Integers, Reals, Struct
from nearspan.jit.simd import LANES
from nearspan.search.layout import Layout

UNTRIED, IN_USE, GIVEN_UP = range(3)  # the state of a node's bound
MAX_LEAPS_WIDTH = 1040  # an inverse takes 8 bytes a pair at each depth
MAX_HOT = 384
MAX_ASIDE = 256


class Relaxation(Struct):
    """A least-squares fit with positive weights, and the Cholesky factor of its points."""

    size: int
    room: int
    points: Integers
    weights: Reals
    factor: Reals  # room x room, lower
    inverse_pivots: Reals
    along: Reals  # the target in the factor's basis
    value: float
    unconstrained: Reals  # scratch: the least-squares weights, signs aside


class Pricing(Struct):
    """The candidates' gradients at an iterate of the relaxation, and the points that are set aside from it."""

    gradients: Reals
    own_open: Reals  # what `node.open` held for the iterate's own points, while they are hidden
    aside_count: int
    aside: Integers  # candidates that are closed for a moment
    aside_open: Reals  # and what `node.open` held for them


class Hot(Struct):
    """The points that the relaxation tries first, and short rows of the Gram matrix for just them."""

    count: int
    points: Integers
    holds: Reals  # infinite for those points, 0 for the rest
    correlations: Reals
    gradients: Reals
    newcomers: Reals  # scratch: a point for each lane
    rows: Reals  # row_room x MAX_HOT
    row_room: int
    row_count: int
    in_use: Integers  # where the iterate's rows start
    row_of: Integers  # for each point, its row or -1
    owners: Integers  # for each row, its point
    lengths: Integers  # and how far it is filled


class FullFit(Struct):
    """Least squares on a node's base and all its candidates, for leaps and bounds."""

    inverse: Reals  # minus the inverse Gram matrix of the candidates, an ancestor's until one is struck
    own_inverse: Reals
    weights: Reals
    pivots: Reals  # the diagonal of `inverse`
    column: Reals  # scratch, which all nodes share
    value: float
    error: float  # relative


@inline
def node_room(layout: Layout) -> int:
    """The points in a node's relaxation. One that needs more stalls."""
    return 2 * layout.k + 80


@inline
def whole_room(layout: Layout) -> int:
    """The points in the relaxation that gives an unfinished search its lower bound. No other has more."""
    return max(node_room(layout), 256)


@kernel
def new_relaxation(arena: Arena, room: int) -> Relaxation:
    fit = new(arena, Relaxation, 1)
    fit.room, fit.points, fit.weights = room, integers(arena, room), reals(arena, room)
    fit.inverse_pivots, fit.along, fit.unconstrained = reals(arena, room), reals(arena, room), reals(arena, room)
    fit.factor = reals(arena, room * room)
    return fit


@kernel
def new_pricing(arena: Arena, layout: Layout) -> Pricing:
    pricing = new(arena, Pricing, 1)
    pricing.gradients, pricing.own_open = reals(arena, layout.width), reals(arena, whole_room(layout))
    pricing.aside, pricing.aside_open = integers(arena, MAX_ASIDE), reals(arena, MAX_ASIDE)
    return pricing


@kernel
def new_hot(arena: Arena, layout: Layout) -> Hot:
    hot = new(arena, Hot, 1)
    room = hot.row_room = whole_room(layout) + 64
    hot.points, hot.holds, hot.newcomers = integers(arena, MAX_HOT), reals(arena, layout.width), reals(arena, LANES)
    hot.correlations, hot.gradients = reals(arena, MAX_HOT), reals(arena, MAX_HOT)
    hot.rows, hot.row_of = reals(arena, room * MAX_HOT), integers(arena, layout.width)
    hot.owners, hot.lengths, hot.in_use = integers(arena, room), integers(arena, room), integers(arena, room)
    return hot


@kernel
def new_full_fit(arena: Arena, width: int, column: Reals) -> FullFit:
    full = new(arena, FullFit, 1)
    full.weights, full.pivots, full.column = reals(arena, width), reals(arena, width), column
    full.own_inverse = reals(arena, width * width)
    return full
