"""What the heuristics keep, and the room that it takes."""

from nearspan.jit.arena import Arena, integers, new, reals
from nearspan.jit.compiler import kernel
from nearspan.jit.memory import Integers, Reals, Struct
from nearspan.jit.simd import LANES
from nearspan.search.bounds.state import Relaxation, new_relaxation
from nearspan.search.layout import Layout, most_points, round_up

MANY_PLACES = 8  # with fewer, walking to each set that lacks a point costs less than a tableau
_WIDEST_BEAM, _BEAM_POINTS = 4096, 4096 * 33  # its sets, and the points in all of them


class Beam(Struct):
    count: int
    values: Reals  # a heap, the worst on top
    slots: Integers
    keys: Integers
    sets: Integers


class Tableau(Struct):
    size: int
    points: Integers
    rows: Reals
    heights: Reals  # above the members' span; for a member, minus its entry on the inverse's diagonal
    correlations: Reals  # with the residual; for a member, its weight
    value: float
    # Scratch.
    column: Reals
    inverse: Reals
    starts: Integers


class Tabu(Struct):
    """A tabu search, which goes on from one call to the next."""

    tableau: Tableau
    step: int
    restart_at: int  # a step
    free_at: Reals  # the step from which each point may move again
    floors: Reals  # scratch: the height that a point needs to enter, infinite if it may not
    key: float  # of the best fit that it knows of
    is_descending: bool  # every step since that fit has gained
    has_climbed: bool
    work: float
    fruitful_work: float  # `work` at the last improvement that a descent alone would have missed


class Heuristics(Struct):
    walked: int  # how many nodes of their path are up to date
    beams: Beam  # two: the sets of one size, and of the next
    beam_width: int  # of the next beam
    widest: int
    work_before: float  # the work spent on smaller sizes, which pays for no beam
    selected: Relaxation  # forward selection's fit with positive weights
    tried: Relaxation
    members: Integers  # for swaps: the best fit's points
    others: Integers  # and those with one left out
    tabu: Tabu


@kernel
def new_heuristics(arena: Arena, layout: Layout) -> Heuristics:
    heuristics, most = new(arena, Heuristics, 1), most_points(layout)
    heuristics.beams = new(arena, Beam, 2)
    widest = heuristics.widest = min(_WIDEST_BEAM, _BEAM_POINTS // most)
    for turn in range(2):
        beam = heuristics.beams[turn]
        beam.values, beam.slots = reals(arena, widest), integers(arena, widest)
        beam.keys, beam.sets = integers(arena, widest), integers(arena, widest * most)
    heuristics.selected, heuristics.tried = new_relaxation(arena, most), new_relaxation(arena, most)
    heuristics.members, heuristics.others = integers(arena, most), integers(arena, most)
    heuristics.tabu = _new_tabu(arena, layout.width if layout.k >= MANY_PLACES and not layout.counts else 0, most)
    return heuristics


@kernel
def _new_tabu(arena: Arena, width: int, most: int) -> Tabu:
    tabu = new(arena, Tabu, 1)
    tableau = tabu.tableau = new(arena, Tableau, 1)
    tableau.points, tableau.rows, tableau.column = (
        integers(arena, most),
        reals(arena, most * width),
        reals(arena, width),
    )
    tableau.heights, tableau.correlations = reals(arena, width), reals(arena, width)
    tableau.inverse, tableau.starts = reals(arena, most * min(round_up(most, LANES), width)), integers(arena, most)
    tabu.free_at, tabu.floors = reals(arena, width), reals(arena, width)
    return tabu
