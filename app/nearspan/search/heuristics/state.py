"""What the heuristics keep, and the room that it takes."""

from nearspan.jit.arena import Arena, integers, new, reals
from nearspan.jit.compiler import kernel
from nearspan.jit.memory import Integers, Reals, Struct
from nearspan.search.bounds.state import Relaxation, new_relaxation
from nearspan.search.layout import Layout, most_points

MAX_BEAM = 4096


class Beam(Struct):
    count: int
    values: Reals  # a heap, the worst on top
    slots: Integers
    keys: Integers
    sets: Integers


class Heuristics(Struct):
    walked: int  # how many nodes of their path are up to date
    beams: Beam  # two: the sets of one size, and of the next
    beam_width: int  # of the next beam
    work_before: float  # the work spent on smaller sizes, which pays for no beam
    selected: Relaxation  # forward selection's fit with positive weights
    tried: Relaxation
    members: Integers  # for swaps: the best fit's points
    others: Integers  # and those with one left out


@kernel
def new_heuristics(arena: Arena, layout: Layout) -> Heuristics:
    heuristics, most = new(arena, Heuristics, 1), most_points(layout)
    heuristics.beams = new(arena, Beam, 2)
    for turn in range(2):
        beam = heuristics.beams[turn]
        beam.values, beam.slots = reals(arena, MAX_BEAM), integers(arena, MAX_BEAM)
        beam.keys, beam.sets = integers(arena, MAX_BEAM), integers(arena, MAX_BEAM * most)
    heuristics.selected, heuristics.tried = new_relaxation(arena, most), new_relaxation(arena, most)
    heuristics.members, heuristics.others = integers(arena, most), integers(arena, most)
    return heuristics
