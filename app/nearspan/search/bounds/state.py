"""What the bounds keep, and the room that it takes."""

from nearspan.jit.arena import Arena, integers, new, real_rows, reals
from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Integers, RealRows, Reals, Struct
from nearspan.jit.simd import LANES
from nearspan.search.layout import Layout, round_up

UNTRIED, IN_USE, GIVEN_UP = range(3)  # the state of a node's bound
UNKNOWN, RIDGE_ALONE, SETTLED, NO_DIAGONAL = range(4)  # a separable bound's source. The first two may yet improve.
_SMALL_INVERSE, MAX_INVERSE_WIDTH = 1040, 5008  # an inverse takes 8 bytes a pair
DELAYED = 32  # pivots whose updates share one pass over the matrix
OWN_RELAXATIONS = 17  # nodes from this depth on use one and the same, as each takes memory of order k²
UNPRICED = -1
MAX_HOT = 384
MAX_ASIDE = 256
MAX_STEEPEST = 4


class Relaxation(Struct):
    """A least-squares fit with positive weights, and the Cholesky factor of its points."""

    size: int
    room: int
    points: Integers
    weights: Reals
    factor: Reals  # room x stride, lower
    stride: int  # whole lanes and a half: rows a power of two apart would crowd each other out of the cache
    inverse_pivots: Reals
    along: Reals  # the target in the factor's basis
    value: float
    unconstrained: Reals  # scratch: the least-squares weights, signs aside


class Pricing(Struct):
    """The candidates' gradients at an iterate of the relaxation, and the points that are set aside from it."""

    gradients: Reals  # over the points' lengths, less a tolerance
    count: int  # how many are positive; UNPRICED unless they belong to the iterate that was last worked on
    rows: RealRows  # scratch: the iterate's Gram rows
    steepest_count: int
    steepest: Integers  # the candidates to bring in next
    own_open: Reals  # what `node.open` held for the iterate's own points, while they are hidden
    aside_count: int
    aside: Integers  # candidates that are closed for a moment
    aside_open: Reals  # and what `node.open` held for them
    inverse_diagonal: Reals  # scratch, for choosing a point to branch on
    inverse_rows: Reals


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

    weights: Reals
    pivots: Reals  # the diagonal of minus the inverse, as the strikes have left it
    value: float
    error: float  # relative
    struck: int  # how many of the rows in `Inverse.strikes` hold at this node


class Inverse(Struct):
    """The one inverse that serves a whole path: that of the first node which made one."""

    has_room: bool
    entries: Reals  # minus the inverse Gram matrix of that node's candidates
    strikes: Reals  # each point struck since then adds the outer product of one of these rows
    strike_room: int
    of_root: int  # IN_USE while `entries` and `whole` are the unstruck root's, and GIVEN_UP if it has none
    whole: FullFit
    # Scratch for an elimination.
    listed: Integers  # the candidates
    columns: Reals  # of the pivots whose updates are still to be made
    inverse_pivots: Reals
    panels: Reals  # those columns, laid out for `add_products`
    factors: Reals
    places: Integers


class Separable(Struct):
    """The diagonal D of the separable bound, and the iterate u that one node leaves to the next."""

    room: int  # for the working set; 0 if the bound is not used
    source: int  # of D
    diagonal: Reals
    inverse_roots: Reals  # of D
    magnitudes: Reals  # lengths at whose size each point's Gram entries round
    trial: Reals  # scratch: the matrix on which a diagonal is tested
    gradients: Reals  # c - Q u
    strengths: Reals  # their sizes over the roots of D
    largest: Reals  # scratch
    threshold: float  # the strength at which a point is worth a place
    # The working set, outside which u is 0.
    count: int
    points: Integers
    weights: Reals
    slopes: Reals  # c - (Q + D) u
    roots: Reals  # of D
    block: Reals  # room x room of Q + D
    is_filled: Integers  # for each of its rows
    base: Reals  # the Cholesky rows of the node's base
    # When to try the bound.
    usual_work: float  # of one try
    balance: float  # what the tries that closed a node have earned, less what the others took


@inline
def node_room(layout: Layout) -> int:
    """The points in a node's relaxation. One that needs more stalls."""
    return max(2 * layout.k + 80, 256 if layout.k >= 8 else 0)


@inline
def whole_room(layout: Layout) -> int:
    """The points in the relaxation that gives an unfinished search its lower bound. No other has more."""
    return max(node_room(layout), 256)


@kernel
def new_relaxation(arena: Arena, room: int) -> Relaxation:
    fit = new(arena, Relaxation, 1)
    fit.room, fit.points, fit.weights = room, integers(arena, room), reals(arena, room)
    fit.inverse_pivots, fit.along, fit.unconstrained = reals(arena, room), reals(arena, room), reals(arena, room)
    fit.stride = round_up(room, LANES) + 8
    fit.factor = reals(arena, room * fit.stride)
    return fit


@kernel
def new_pricing(arena: Arena, layout: Layout) -> Pricing:
    pricing = new(arena, Pricing, 1)
    pricing.gradients, pricing.own_open = reals(arena, layout.width), reals(arena, whole_room(layout))
    pricing.rows = real_rows(arena, whole_room(layout))
    pricing.aside, pricing.aside_open = integers(arena, MAX_ASIDE), reals(arena, MAX_ASIDE)
    pricing.steepest, room = integers(arena, MAX_STEEPEST), round_up(node_room(layout), LANES)
    pricing.inverse_diagonal, pricing.inverse_rows = reals(arena, room), reals(arena, room * LANES)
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


@inline
def inverse_width(layout: Layout) -> int:
    """0 if there is no room for an inverse. Past a small one, it is no larger than the points themselves."""
    if layout.signed and layout.k > 1 and layout.width <= _SMALL_INVERSE:
        return layout.width
    fits = layout.width <= min(layout.stride + LANES, MAX_INVERSE_WIDTH)
    fewest = 3 if layout.width <= _SMALL_INVERSE else 5  # with fewer places, the scans cost less than a large one
    return layout.width if fits and layout.k >= fewest and not layout.counts else 0


@kernel
def new_full_fit(arena: Arena, width: int) -> FullFit:
    full = new(arena, FullFit, 1)
    full.weights, full.pivots = reals(arena, width), reals(arena, width)
    return full


@kernel
def new_inverse(arena: Arena, layout: Layout) -> Inverse:
    inverse, width = new(arena, Inverse, 1), inverse_width(layout)
    inverse.has_room, inverse.strike_room = width > 0, min(width, _SMALL_INVERSE)
    inverse.entries, inverse.strikes = reals(arena, width * width), reals(arena, inverse.strike_room * width)
    inverse.whole, inverse.listed = new_full_fit(arena, width), integers(arena, width)
    inverse.columns, inverse.panels = reals(arena, DELAYED * width), reals(arena, DELAYED * width)
    inverse.inverse_pivots, inverse.places = reals(arena, DELAYED), integers(arena, DELAYED)
    inverse.factors = reals(arena, DELAYED * DELAYED)
    return inverse


@kernel
def new_separable(arena: Arena, layout: Layout) -> Separable:
    separable, width = new(arena, Separable, 1), layout.width if layout.k > 2 and not layout.counts else 0
    room = separable.room = min(width, round_up(640 + 2 * layout.k, LANES))
    separable.diagonal, separable.inverse_roots = reals(arena, width), reals(arena, width)
    separable.magnitudes, separable.trial = reals(arena, width), reals(arena, inverse_width(layout) * width)
    separable.gradients, separable.strengths = reals(arena, width), reals(arena, width)
    separable.largest, separable.block = reals(arena, max(room, layout.k) + 2), reals(arena, room * room)
    separable.points, separable.is_filled = integers(arena, room), integers(arena, room)
    separable.weights, separable.slopes, separable.roots = reals(arena, room), reals(arena, room), reals(arena, room)
    separable.base = reals(arena, (layout.k + 1) * room)
    return separable
