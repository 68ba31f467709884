"""What the loss for counts keeps, and the room that it takes."""

from nearspan.jit.arena import Arena, integers, new, reals
from nearspan.jit.compiler import kernel
from nearspan.jit.memory import Integers, Reals, Struct
from nearspan.search.bounds.state import Relaxation, new_relaxation, node_room, whole_room
from nearspan.search.layout import Layout, most_points


class Model(Struct):
    """A fit to the deviance's quadratic model about `reference`. `fit.value` is its true deviance."""

    fit: Relaxation
    reference: Reals


class Counts(Struct):
    """One vector's deviance, as 2 unit (masses . x - mass - observed . ln ratios), where ratios = x shapes.

    A ratio is a fitted mean over its count, and x is a point's share of all the counts. Dimensions with no count add
    only to the masses, so the short arrays hold just the others, padded to whole lanes with ratios of 1.
    """

    is_on: bool
    given_dispersion: float  # NaN if it is to be estimated
    dispersion: float
    total: float  # of the counts in use
    unit: float
    # For each of the d dimensions.
    in_use: Reals  # its weight, over the largest; 0 if no usable point reaches it
    means: Reals  # the pilot's
    omega: Reals
    # For each point.
    sums: Reals  # over the dimensions in use
    masses: Reals
    shapes: Reals  # a short array each
    slopes: Reals  # at the dual point, over the masses. One above 1 would lower the model.
    # The short arrays.
    length: int
    stride: int
    dimensions: Integers
    observed: Reals
    mass: float  # their sum
    padding: Reals  # 1 in the padding, and 0 before it
    curvature: Reals
    ratios: Reals
    duals: Reals
    scaled: Reals
    # The points that a solve may use. The first `firm_count` are in every set that it bounds.
    listed: Integers
    listed_count: int
    firm_count: int
    bound: float  # no fit on them goes below this
    least_unsolved: float  # the least such bound among the sets whose solves stalled
    saved: Reals  # scratch: a fit's weights
    column: Reals  # scratch: a solution with its factor
    swapped_key: float  # the best key that swaps have started from
    next_swaps: float  # the work at which they may run again
    models: Model  # the relaxation at each depth
    pilot: Model
    base: Model
    single: Model


@kernel
def new_counts(arena: Arena, layout: Layout) -> Counts:
    counts, on = new(arena, Counts, 1), int(layout.counts)
    width, stride, room = on * layout.width, on * layout.stride, on * whole_room(layout)
    counts.is_on = layout.counts
    counts.in_use, counts.means, counts.omega = reals(arena, stride), reals(arena, stride), reals(arena, stride)
    counts.sums, counts.masses, counts.slopes = reals(arena, width), reals(arena, width), reals(arena, width)
    counts.dimensions, counts.observed = integers(arena, stride), reals(arena, stride)
    counts.padding, counts.curvature, counts.ratios = reals(arena, stride), reals(arena, stride), reals(arena, stride)
    counts.duals, counts.scaled, counts.listed = reals(arena, stride), reals(arena, stride), integers(arena, width)
    counts.saved, counts.column, counts.shapes = reals(arena, room), reals(arena, room), reals(arena, width * stride)
    counts.base, counts.single = _models(arena, on, layout.k, stride), _models(arena, on, layout.k, stride)
    counts.models = _models(arena, on * (most_points(layout) + 1), node_room(layout), stride)
    counts.pilot = _models(arena, on, room, stride)
    return counts


@kernel
def _models(arena: Arena, count: int, room: int, stride: int) -> Model:
    models = new(arena, Model, count)
    for number in range(count):
        models[number].fit, models[number].reference = new_relaxation(arena, room), reals(arena, stride)
    return models
