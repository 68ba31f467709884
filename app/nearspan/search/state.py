"""What one thread's search keeps. Each rule's own state is beside that rule.

Arrays over the points are `width` long: n, then the origin, then padding to whole lanes.
"""

from nearspan.jit.memory import Integers, Reals, Struct
from nearspan.search.bounds.state import FullFit, Hot, Inverse, Pricing, Relaxation, Separable
from nearspan.search.box.state import Box
from nearspan.search.clock import Clock
from nearspan.search.costs import Prices
from nearspan.search.counts.state import Counts
from nearspan.search.gram.metric import Metric
from nearspan.search.gram.rows import Rows
from nearspan.search.heuristics.state import Heuristics
from nearspan.search.scans.state import PairFilter, StoredAngles, TripleTable


class GramProblem(Struct):
    """One vector's query as least squares on a Gram matrix: entry (i, j) is that of `rows`, + lift[i] + lift[j]."""

    n: int  # also the origin's position
    width: int
    k: int
    signed: bool
    affine: bool
    rows: Rows
    prices: Prices
    diagonal: Reals  # of `rows`
    corrected_diagonal: Reals  # room for it, where that is not the matrix's own
    shift: Reals  # as in the matrix
    products: Reals  # of the matrix's vectors with this one
    own_shift: float  # what moves those to the origin, with `shift` if the family is affine
    length: float  # the vector's, squared
    lift: Reals
    heights: Reals  # the diagonal, with its jitter and `ridges`
    ridge: float  # the option
    ridges: Reals  # what that adds to each point's squared length, in the matrix's units
    correlations: Reals
    target_squared: float
    nearness: Reals  # for affine families, 1 / each point's squared distance from the vector
    nearest: int
    scale: float  # squared: the vector's length, or its distance to the nearest point
    off_centre: float  # squared distance from the matrix's centre to the vector, for affine families
    excess_jitter: float  # the most by which a point's jitter exceeds its own part of the slack, for affine families
    allowed: Reals  # positive for the points that the call may use
    usable: Reals  # 1 / length for those that this vector may use, and else 0
    incomplete: bool  # an allowed point is missing from the matrix
    doubtful: bool  # the arithmetic cannot carry a proof
    grouped: bool
    groups: Reals  # group numbers, as floats to share lanes with the rest
    given: Integers  # the included points and the origin, which need no place
    given_count: int
    included: int  # how many of them are points
    is_given: Reals
    # The original vectors, on which fits are measured.
    metric: Metric
    own_roots: Reals  # room for the metric's roots, where the vector has gaps
    points: Reals
    scales: Reals  # a power of two for each point
    vector: Reals
    vector_scale: float
    loss_scale: float  # the same for squares, and 1 for counts
    target: Reals  # the scaled vector, for linear families
    zeros: Reals


class Solution(Struct):
    size: int
    points: Integers
    weights: Reals
    squared: float  # its objective, measured
    key: float  # its squared merit, by which it ranks
    signature: int  # the same for equal sets


class Best(Struct):
    """The incumbents, and what they leave to beat, as values of the Gram problem."""

    top: int
    count: int
    fits: Solution
    shrink: float  # 1 / (1 + epsilon)^2
    margin: float
    target: float  # a set below this is worth measuring
    goal: float  # a proof must rule out the sets below this
    target_key: float  # the keys behind those two
    goal_key: float
    squared_target: float  # and the same two before the lift, for a search within bounds
    squared_goal: float
    ceiling: float  # the goal's key stays below this: see `floors.py`
    is_separable_best: bool  # of the root's bounds. Only it can then close a node under a ceiling.
    elsewhere: float  # the key that another thread has reached
    # Under a criterion, as in `Task`.
    chooses_size: bool
    costs_add: bool
    size_costs: Reals
    size: int  # of the sets that `target` and `goal` are for
    window: float  # infinite if there is none
    # For fits too near for the matrix to rank: see `goals.py`.
    least_unfilled: float
    survivor_work: float
    survivor_limit: float


class Refit(Struct):
    """Scratch for solving and measuring a set on the original vectors."""

    solution: Solution
    variant: Solution
    basis: Reals
    residual: Reals
    lengths: Reals
    inverse_heights: Reals
    shares: Reals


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
    child_start: float  # the clock's work when the child began; -1 before the first
    child_work: float  # what the last child took, or a guess at that
    shared: bool  # every thread walks this node alike, and they divide what lies below
    turn: int  # whose the next child is
    bounding: int  # the state of the relaxation or of the leaps
    filtered: bool  # heavy pairs, or the table of angles, have been tried
    relaxation: Relaxation
    full: FullFit


class Sharing(Struct):
    """One of `threads` shares of a single proof."""

    thread: int
    threads: int
    places: int  # nodes with more places than this are shared
    key: float  # the goal's key when the threads set out
    goal: float  # and so the goal at those nodes
    board: Reals
    posts: int
    next_post: float


class KnownSet(Struct):
    """For an audit: a set that the search must not rule out while its own best is farther."""

    size: int  # 0 if there is none
    points: Integers
    distance: float
    report: Integers


class Search(Struct):
    problem: GramProblem
    best: Best
    clock: Clock
    rules: int
    has_own_matrix: bool  # made for this vector alone, so that no other could serve it better
    root: Node  # of the proof; a signed family's given points are its base
    side_root: Node  # the same root, on a path of its own for the heuristics
    trial: Solution
    gains: Reals  # what each candidate would add to a node's base
    base_weights: Reals  # scratch: the base's weights beside each candidate in one set of lanes
    priorities: Reals  # scratch: which candidate to branch on, or whose row to fetch
    unseen: Reals  # the root's candidates when its proof was stopped
    refit: Refit
    whole: Relaxation  # of the root, for a lower bound
    pricing: Pricing
    hot: Hot
    inverse: Inverse
    separable: Separable
    pairs: PairFilter
    stored: StoredAngles
    table: TripleTable
    heuristics: Heuristics
    counts: Counts
    box: Box
    sharing: Sharing
    known: KnownSet
    # A block of vectors as they enter the matrix product, their scales, its result, and where each row of that starts.
    block: Reals
    vector_scales: Reals
    products: Reals
    product_places: Integers
