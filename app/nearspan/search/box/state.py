"""What a search keeps of the bounds on weights, and the room that it takes."""

from nearspan.jit.arena import Arena, integers, new, reals
from nearspan.jit.compiler import kernel
from nearspan.jit.memory import Integers, Reals, Struct
from nearspan.jit.simd import LANES
from nearspan.search.bounds.state import Relaxation, new_relaxation
from nearspan.search.layout import Layout, most_points, round_up

SUM_ROUNDING = 1e-14  # weights add up to 1 if they miss it by less, for each unit of their absolute sum


class BoxFit(Struct):
    """Least squares on some members, each with a weight between a low and a high."""

    size: int
    room: int
    points: Integers
    place_of: Integers  # for each point, its place among the members or -1
    weights: Reals
    lows: Reals
    highs: Reals
    gram: Reals  # room x room
    slopes: Reals  # each member's correlation with the residual
    free: Relaxation  # the factor of the members that are not held. Its `along` is that of a vector of ones.
    is_free: Integers
    multiplier: float  # of the sum: the slope that all the free members share
    shortfall: float  # 1 less the sum of the weights, for affine families
    tolerance: float  # for a point of unit length, the slope that is only rounding
    value: float
    least: float  # a value that no weights in the box go below


class Box(Struct):
    is_watched: bool  # the search ignores the bounds, but lists no fit that breaks one
    is_on: bool  # the search keeps them
    given_lows: Reals  # in the caller's units, for each point and the origin
    given_highs: Reals
    by_low: Integers  # the points by rising low
    by_high: Integers  # and by falling high
    has_negative: bool  # some weight may be below 0
    has_small_negative: bool  # but only a little, beside the highs
    is_positive: bool  # for now, the relaxation gives no candidate a negative weight
    forced_length: float  # the longest that a given point is at the least weight that its bounds allow
    patience: float  # the work after which a watched search gives up, if its best fit breaks a bound
    lows: Reals  # in the units of the posed problem
    highs: Reals
    listed: Integers  # scratch: the points that are chosen
    one: BoxFit  # of a single set
    relaxed: BoxFit  # of a node's base and some of its candidates. All nodes share it, and start from the last's.
    relaxing: float  # the work that this has taken, less what it has saved
    least_unsolved: float  # the least that a set whose solve stalled may reach
    # The local search.
    current: Integers
    current_size: int
    current_value: float
    moves: int
    sweeps: int
    moving: float  # the work that it has taken


@kernel
def new_box(arena: Arena, layout: Layout) -> Box:
    box, width, most = new(arena, Box, 1), layout.width * layout.boxed, most_points(layout) * layout.boxed
    box.lows, box.highs = reals(arena, width), reals(arena, width)
    box.listed, box.current = integers(arena, most), integers(arena, most)
    box.one, box.relaxed = _new_fit(arena, most, width), _new_fit(arena, (2 * most + 256) * layout.boxed, width)
    return box


@kernel
def _new_fit(arena: Arena, members: int, width: int) -> BoxFit:
    fit, room = new(arena, BoxFit, 1), round_up(members, LANES)
    fit.room, fit.points, fit.place_of = room, integers(arena, room), integers(arena, width)
    fit.weights, fit.lows, fit.highs = reals(arena, room), reals(arena, room), reals(arena, room)
    fit.gram, fit.slopes = reals(arena, room * room), reals(arena, room)
    fit.free, fit.is_free = new_relaxation(arena, room), integers(arena, room)
    return fit
