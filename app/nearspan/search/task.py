"""What the layers above ask of a search."""

from dataclasses import dataclass, field, replace

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.core.control import Control
from nearspan.core.options import Family
from nearspan.search.audit import Audit
from nearspan.search.rules import ALL_RULES

_FOR_EACH_VECTOR = ("vectors", "seconds", "members", "missing", "size_costs", "window")


@dataclass(slots=True)  # freezing would cost a small query a twentieth of its time
class Task:
    """A validated query for m vectors at one size, with points named by position. Change one only by `replace`."""

    vectors: Floats
    """m x d, C-contiguous and finite, in the order of the points' dimensions."""
    family: Family
    k: int
    seconds: Floats
    """m time limits, which may be infinite."""
    epsilon: float = 0.0
    top: int = 1
    allowed: Bools | None = None
    """n flags, false for the points that `exclude`, `only` and their like for groups rule out."""
    include: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    groups: Ints | None = None
    """n group numbers, only under `one_per_group`."""
    members: Ints | None = None
    """For leave-one-out: the point that each of the m vectors is, and may not use."""
    origin: bool = False
    intercept: bool = False
    dimension_weights: Floats | None = None
    """d weights that all m vectors share."""
    missing: Bools | None = None
    """m x d flags for the dimensions that each vector lacks. Only for a structure that `corrects` them."""
    ridge: float = 0.0
    weight_bounds: Floats | None = None
    """2 x (n + 1): the least and the greatest weight of each chosen point and then the origin, infinite for none."""
    counts: bool = False
    """Whether the loss is that for counts, and not squares."""
    dispersion: float | None = None
    size_costs: Floats | None = None
    """For a criterion, m x (k + 1): sets rank by their squared objective times their size's entry or, for counts, plus
    it. The entries never fall, and are infinite for sizes that are not tried."""
    window: Floats | None = None
    """m such factors or terms. Of the `top` fits, only those within that of the best are wanted."""
    ef: int | None = None
    lists_sizes: bool = False
    """Whether each size's fit is wanted for itself, and so must be found even past the deadline."""
    deadline: float = np.inf
    """For the whole call, by `time.monotonic`. Past it, each vector gets the quickest answer."""
    work: float = np.inf
    """For `search_pools`: a repeatable limit on each vector's search, in rough nanoseconds."""
    control: Control = field(default_factory=Control)
    rules: int = ALL_RULES
    """Tests and benchmarks turn these off to get the plain scan."""
    audit: Audit | None = None

    def rows(self, rows: Ints | slice) -> "Task":
        """The same query for some of the vectors."""
        own = {name: value[rows] for name in _FOR_EACH_VECTOR if (value := getattr(self, name)) is not None}
        return replace(self, **own)

    def without(self, lacks: Bools) -> "Task":
        """The same query with some dimensions left out for all its vectors."""
        weights = np.where(lacks, 0.0, 1.0 if self.dimension_weights is None else self.dimension_weights)
        return replace(self, dimension_weights=weights if lacks.any() else self.dimension_weights, missing=None)
