"""What Python hands to the compiled search, and the two things that it may be asked for in return."""

from typing import NamedTuple

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.search.gram.pair_table import PairTable

# In place of a status, for the caller to act on.
NEEDS_OWN_FRAME, OUT_OF_ITS_WORK = -1, -2


class SearchOptions(NamedTuple):
    """What all the vectors of a batch share."""

    k: int  # the included points count, and the origin does not
    top: int
    signed: bool
    affine: bool
    epsilon: float
    usable: Bools  # for each point and then the origin
    stand_ins: Ints  # for each unusable copy of a point, the copy that is searched in its place; else empty
    groups: Ints  # empty unless one_per_group
    given: Ints  # the included points, then the origin if it is used
    rules: int
    table: PairTable
    recentre_seconds: float  # what a frame about one vector would take to build; 0 if this is one


class Share(NamedTuple):
    """This thread's part in a call."""

    cancel: Ints
    enough: Floats
    handles_signals: bool
    deadline: float  # for the whole call, on the monotonic clock
    work_limit: float  # for one vector
    thread: int
    board: Floats  # a row for each of the threads that divide one vector's proof, or else empty


class Queries(NamedTuple):
    vectors: Floats  # read-only
    seconds: Floats
    members: Ints  # empty, or the point that each vector may not use
