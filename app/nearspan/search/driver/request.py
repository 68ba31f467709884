"""What Python hands to the compiled search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.search.gram.pair_table import PairTable
from nearspan.search.layout import Layout

NOTHING, MORE_THREADS, OWN_MATRIX = range(3)  # what a vector's search may want for a second try


class SearchOptions(NamedTuple):
    """What all the vectors of a call share."""

    k: int  # the included points count, and the origin does not
    top: int
    signed: bool
    affine: bool
    epsilon: float
    ridge: float
    weight_bounds: Floats  # with no rows, or as in `Task` with the family's signs
    boxed: bool  # the search keeps those. Otherwise it only leaves out the fits that break them.
    by_bound: Ints  # if so, the points by rising low and then by falling high
    usable: Bools  # for each point and then the origin
    stand_ins: Ints  # for each unusable copy of a point, the copy that is searched in its place; else empty
    groups: Ints  # empty unless one_per_group
    given: Ints  # the included points, then the origin if it is used
    dispersion: float  # for counts; NaN if it is to be estimated
    rules: int
    table: PairTable
    own_matrix_work: float  # what a search on a matrix made for one vector would take; 0 if this is one


class Queries(NamedTuple):
    vectors: Floats  # read-only
    seconds: Floats
    members: Ints  # empty, or the point that each vector may not use
    missing: Bools  # with no rows, or the dimensions that each vector lacks
    size_costs: Floats  # with no rows, or as in `Task`
    window: Floats  # likewise
    wants: Ints  # written by the search


class Share(NamedTuple):
    """This thread's part in a call."""

    memory: NDArray[np.uint8]
    layout: Layout
    is_new: bool  # no earlier step of this call has used the memory
    cancel: Ints
    enough: Floats
    handles_signals: bool
    deadline: float  # for the whole call, on the monotonic clock
    work_limit: float  # for one vector
    thread: int
    board: Floats  # a row for each of the threads that divide one vector's proof, or else empty


class Watch(NamedTuple):
    """An `Audit` as arrays. Without one, all are empty."""

    known: Ints
    known_distance: float
    report: Ints
    events: Ints
    work_on: Floats
