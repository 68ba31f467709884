"""What one thread's search keeps.

Arrays over the points are `width` long: n, then the origin, then padding to whole lanes.
"""

from nearspan.jit.memory import Integers, Reals, Shorts, Struct
from nearspan.search.angles import Panels
from nearspan.search.clock import Clock

# The rules that a search may use. With none, it is the plain scan of all sets.
RELAXATION, LEAPS, HEAVY_PAIRS, ANGLES, COPIES, BEAM = (1 << bit for bit in range(6))
ALL_RULES = RELAXATION | LEAPS | HEAVY_PAIRS | ANGLES | COPIES | BEAM
EAGER = 1 << 6  # use each allowed rule wherever it is sound, whatever it costs: for testing them

MAX_TABLE_POINTS = 8192  # an angle table takes n^2 bytes
MAX_LEAPS_WIDTH = 1040  # an inverse takes 8 bytes a pair at each depth
MAX_BEAM = 4096
MAX_HOT, HOT_ROWS = 384, 320
MAX_ASIDE = 256
VECTORS_A_BLOCK = 32  # vectors whose correlations come from one matrix product


class Metric(Struct):
    """How a difference of vectors is measured."""

    d: int
    stride: int  # d in whole lanes
    weighted: bool
    roots: Reals  # square roots of the dimension weights
    intercept: bool
    first: int  # a dimension with positive weight


class GramProblem(Struct):
    """One vector's query as least squares on a Gram matrix: entry (i, j) is gram[i, j] + lift[i] + lift[j]."""

    n: int  # also the origin's position
    width: int
    k: int
    signed: bool
    affine: bool
    gram: Reals
    diagonal: Reals
    shift: Reals  # as in the frame
    products: Reals  # the frame's rows times the vector's
    own_shift: float  # what moves those to the origin, with `shift` if the family is affine
    length: float  # the vector's, squared
    lift: Reals
    heights: Reals  # the diagonal, with its ridge
    correlations: Reals
    target_squared: float
    nearest: int  # the nearest point, for affine families
    scale: float  # squared: the vector's length, or its distance to the nearest point
    off_centre: float  # squared distance from the Gram matrix's centre to the vector, for affine families
    usable: Reals  # positive for the points that the batch may use
    incomplete: bool  # one of them is missing from the frame
    blur: float  # the most that the ridge adds to a single point's squared distance, where that exceeds the slack
    doubtful: bool  # the arithmetic cannot carry a proof
    grouped: bool
    groups: Reals  # group numbers, as floats to share lanes with the rest
    given: Integers  # the included points and the origin, which need no place
    given_count: int
    is_given: Reals
    # The original vectors, on which fits are measured.
    metric: Metric
    points: Reals
    scales: Reals  # a power of two for each point
    vector: Reals
    vector_scale: float
    target: Reals  # the scaled vector, for linear families
    zeros: Reals


class Solution(Struct):
    size: int
    points: Integers
    weights: Reals
    squared: float  # its distance, measured


class Best(Struct):
    """The incumbents, and what they leave to beat, as values of the Gram problem."""

    top: int
    count: int
    fits: Solution
    shrink: float  # 1 / (1 + epsilon)^2
    margin: float
    target: float  # a set below this is worth measuring
    goal: float  # a proof must rule out the sets below this
    elsewhere: float  # the squared distance that another thread has reached
    may_recentre: bool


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


class Hot(Struct):
    """The points that the relaxation tries first, and short rows of the Gram matrix for just them."""

    count: int
    points: Integers
    holds: Reals  # infinite for those points, 0 for the rest
    correlations: Reals
    scores: Reals
    rows: Reals  # HOT_ROWS x MAX_HOT
    row_count: int
    in_use: Integers  # where the iterate's rows start
    row_of: Integers  # for each point, its row or -1
    owners: Integers  # for each row, its point
    lengths: Integers  # and how far it is filled


class Node(Struct):
    """A base of `depth` points, projected away. Its ancestors are node[-1], node[-2] and so on."""

    depth: int
    places: int  # points still to choose
    point: int  # the last of the base
    row: Reals  # every point's coordinate along that point's new direction; the parent's row lies just before
    inverse_pivot: float
    along: float  # the target's coordinate
    residual_squared: float
    heights: Reals  # squared distances from the base's span
    correlations: Reals  # with the residual
    open: Reals  # 1 / length for the candidates, 0 for the rest
    open_count: int
    given_count: int  # of the candidates, those that need no place
    needed: Reals  # positive for a set of candidates that every improving completion meets
    needed_count: int
    child: int  # the point being searched below, or -1
    spent: float  # work on this node and its children
    priced_at: float  # `spent` when all the candidates were last priced
    retry_at: float  # the `spent` at which a failed inverse may be tried again
    child_start: float  # the clock's work when the child began
    shared: bool  # every thread walks this node alike, and they divide what lies below
    turn: int  # whose the next child is
    bounding: int  # the state of the relaxation or of the leaps
    filtered: bool  # heavy pairs, or the angle table, have been tried
    relaxation: Relaxation
    inverse: Reals  # leaps: minus the inverse Gram matrix of the candidates, an ancestor's until one is struck
    own_inverse: Reals
    full_weights: Reals  # leaps: the fit on all candidates
    full_pivots: Reals  # the diagonal of `inverse`
    full_squared: float
    full_error: float


class TripleTable(Struct):
    """The angles between a node's candidates, and what they are made from."""

    room: int
    panels: Panels
    needed_count: int  # the first in the panels' order
    own_row: Shorts  # the vector's angles to the points of the stored table
    own_extremes: Shorts  # its high and low in each block
    row_extremes: Shorts
    entries: Reals
    terms: Reals  # the rows to subtract from the Gram matrix, in that order
    lift: Reals
    inverse_spans: Reals
    groups: Reals
    goal: float
    hit_work: float
    rebuild_work: float  # hits that cost more than this pay for a new table, if the goal has moved
    give_up_work: float


class Beam(Struct):
    count: int
    values: Reals  # a heap, the worst on top
    slots: Integers
    keys: Integers
    sets: Integers


class Search(Struct):
    problem: GramProblem
    best: Best
    clock: Clock
    rules: int
    has_own_frame: bool  # the frame is about the vector, and scaled to its nearest point
    root: Node  # of the proof; a signed family's given points are its base
    scout: Node  # the same root, on a path of its own for the heuristics
    scouted: int  # how many nodes of that path are up to date
    table: TripleTable
    stored: Panels  # the frame's own; with no table, only its order counts
    stored_unit: float
    beams: Beam
    beam_width: int  # of the next beam
    trial: Solution
    refitted: Solution
    spare: Relaxation
    hot: Hot
    aside: Integers  # candidates that are closed for a moment, and their values in `open`
    aside_open: Reals
    aside_count: int
    # One of `threads` shares of a single proof.
    thread: int
    threads: int
    shared_places: int  # nodes with more places than this are shared
    shared_goal: float
    board: Reals
    posts: int
    next_post: float
    # Scratch.
    pulls: Reals
    spans: Reals
    scores: Reals
    small: Reals
    four: Integers
    basis: Reals
    residual: Reals
    block: Reals
    products: Reals


UNTRIED, IN_USE, GIVEN_UP = range(3)  # Node.bounding
