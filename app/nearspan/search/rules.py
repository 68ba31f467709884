"""The rules that a search may use, the events by which a test sees that they fired, and the kinds of work."""

from enum import IntEnum

# With no rule, the search is the plain scan of all sets.
RELAXATION, LEAPS, HEAVY_PAIRS, ANGLES, PARTNERS, COPIES, BEAM, SEPARABLE = (1 << bit for bit in range(8))
UNBOUNDED_FIRST, BOX_SUMS, BOX_GAINS, BOX_RELAXATION, CEILINGS = (1 << bit for bit in range(8, 13))
TANGENT, BOTH_FACES = 1 << 13, 1 << 14
ALL_RULES = (1 << 30) - 1
EAGER = 1 << 30  # use each allowed rule wherever it is sound, whatever it costs: for testing them


class Event(IntEnum):
    """A rule has ruled out sets, or a rarely taken path has been taken."""

    NONE = 0
    RELAXATION_CLOSED = 1
    RELAXATION_NARROWED = 2
    POINTS_SET_ASIDE = 3
    HOT_STEP = 4
    LEAPS_CLOSED = 5
    HEAVY_PAIRS_NARROWED = 6
    PAIRS_SCANNED = 7
    STORED_ANGLES_SCANNED = 8
    TRIPLES_SCANNED = 9
    ALL_SPANNED = 10
    COPY_SKIPPED = 11
    BEAM_IMPROVED = 12
    SURVIVOR_REFITTED = 13
    ROW_CORRECTED = 14
    ROW_COMPUTED = 15
    ROW_EVICTED = 16
    OWN_MATRIX = 17
    PARTNERS_NARROWED = 18
    DUAL_CLOSED = 19
    DUAL_NARROWED = 20
    LEAPS_NARROWED = 21
    SEPARABLE_CLOSED = 22
    DIAGONAL_FOUND = 23
    EXCHANGES_IMPROVED = 24
    BOX_SUMS_NARROWED = 25
    BOX_GAINS_CLOSED = 26
    BOX_CLOSED = 27
    BOX_NARROWED = 28
    BOX_NEGATIVES_BOUNDED = 29
    CEILING_PROVEN = 30
    TANGENT_NARROWED = 31
    BOTH_FACES_SCANNED = 32


EVENTS = len(Event)


class Activity(IntEnum):
    """What work is spent on. Each has a rate in `costs.py`."""

    DESCENDING = 0
    GAINS = 1
    MEASURING = 2
    PAIRS = 3
    STORED_ANGLES = 4
    TABLES = 5
    TRIPLES = 6
    HITS = 7
    PRICING = 8
    HOT_PRICING = 9
    SWEEPS = 10
    BEAMS = 11
    ROWS = 12
    NEWTON = 13
    BOX = 14


ACTIVITIES = len(Activity)
