"""The answers to a query."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Floats, Ints, Points
from nearspan.core.names import Names

Status = Literal["optimal", "within_epsilon", "unproven", "no_data", "rejected", "infeasible"]
STATUSES = np.array(get_args(Status))
OPTIMAL, WITHIN_EPSILON, UNPROVEN, NO_DATA = range(4)  # a search's positions in STATUSES, from the strongest claim
Enumeration = Literal["complete", "capped", "unproven", "no_data"]
ENUMERATIONS = np.array(get_args(Enumeration))
COMPLETE, CAPPED, CUT_SHORT, NOT_BEGUN = range(4)  # positions in ENUMERATIONS
RIVALS = 5


class Measure(NamedTuple):
    """A field of `Fits` beside the fit itself. Replies, their schema, shards and tables all follow from this."""

    meaning: str
    per: Literal["vector", "place", "group", "dimension", "rival"] = "vector"
    """It has one value for each vector, or a row of one for each of the k places, groups, dimensions or rivals."""
    column: str = ""
    """What its columns in a table are called before their place, group or dimension. By default its own name."""
    holds: Any = float
    """The type of a value: float, int for points' indices, str for their labels, or a literal's words."""
    name: str = ""
    """This and `always` are taken from the field."""
    always: bool = False


@dataclass(frozen=True, eq=False)
class Fits:
    """The fits of m vectors with at most k points each. A field that no option asked for is `None`."""

    indices: Ints
    """m x k positions among the points, by falling absolute weight, padded with -1."""
    weights: Floats
    """m x k, padded with 0."""
    distance: Floats
    """m distances, computed from `weights` on the original vectors."""
    lower_bound: Floats
    """m values of `objective` that no fit can beat."""
    status: NDArray[np.str_]
    """m of `Status`."""
    labels: NDArray[np.object_] | None = None
    """m x k labels of `indices`, padded with None, where the points have labels."""

    # The measures, in the order of a table's columns. A new one goes last, so that no column moves.
    origin_weight: Floats | None = field(default=None, metadata={"measure": Measure("With `origin`.")})
    intercept: Floats | None = field(default=None, metadata={"measure": Measure("With `intercept`.")})
    group_weights: Floats | None = field(
        default=None,
        metadata={"measure": Measure("The total weight of each group, if the points have groups.", "group", "group")},
    )
    fitted: Floats | None = field(
        default=None,
        metadata={
            "measure": Measure(
                "With `reconstruct`: the fitted vector, whose coordinates `dimensions` names.", "dimension"
            )
        },
    )
    rmse: Floats = field(
        kw_only=True,
        metadata={"measure": Measure("The root mean square of the residual over the dimensions in use, unweighted.")},
    )
    cosine: Floats = field(
        kw_only=True,
        metadata={
            "measure": Measure("Between the vector and the fit, over the dimensions in use. 0 if either is zero.")
        },
    )
    objective: Floats = field(
        kw_only=True,
        metadata={
            "measure": Measure("The square root of what was minimised, to which `lower_bound` and `epsilon` refer.")
        },
    )
    score: Floats | None = field(
        default=None,
        metadata={"measure": Measure("With `criterion`: its value. An exact fit's is minus infinity (null in JSON).")},
    )
    counts: Floats | None = field(
        default=None,
        metadata={"measure": Measure("With `loss=counts`: the vector's counts, shared out among the points.", "place")},
    )
    dispersion: Floats | None = field(default=None, metadata={"measure": Measure("With `loss=counts`: the one used.")})
    probability: Floats | None = field(
        default=None, metadata={"measure": Measure("With `uncertainty`: that each point belongs in the set.", "place")}
    )
    weight_error: Floats | None = field(
        default=None,
        metadata={
            "measure": Measure(
                "With `uncertainty`: each weight's standard error, doubt about the set included.", "place"
            )
        },
    )
    group_weight_error: Floats | None = field(
        default=None,
        metadata={
            "measure": Measure("With `uncertainty`: the same for each group's total.", "group", "error_of_group")
        },
    )
    enumeration: NDArray[np.str_] | None = field(
        default=None,
        metadata={
            "measure": Measure(
                "With `uncertainty`, in the answer itself: complete if every likely set was counted, capped if there "
                "were too many, and unproven if some may have been missed, as when time ran out.",
                holds=Enumeration,
            )
        },
    )
    rival_indices: Ints | None = field(
        default=None,
        metadata={
            "measure": Measure(
                f"With `uncertainty`, in the answer itself: up to {RIVALS} others that may belong, likeliest first.",
                "rival",
                "rival_index",
                int,
            )
        },
    )
    rival_labels: NDArray[np.object_] | None = field(
        default=None,
        metadata={"measure": Measure("The rivals' labels, if the points have any.", "rival", "rival_label", str)},
    )
    rival_probability: Floats | None = field(
        default=None, metadata={"measure": Measure("That each rival belongs in the set.", "rival")}
    )

    group_names: Names | None = None
    """The columns of `group_weights`, in order of first appearance among the points."""
    alternatives: "list[Fits] | None" = None
    """The `top` - 1 next best fits, with NaN distance where no further fit exists."""
    by_size: "list[Fits] | None" = None
    """The best fits with at most 1, 2, ... k points. NaN distance where `include` needs more places."""
    vector_labels: Names | None = None
    """The m vectors' names, where they came as a labelled frame or as labelled `members`."""
    dimensions: Names | None = None
    """The columns of `fitted`: the points' dimensions, or what pairing made of them."""
    notes: Names = ()
    """What was converted, resampled, left out or paired by position, a sentence each."""
    point_count: int = 0
    """n, the number of points that `indices` counts in."""

    def __len__(self) -> int:
        return len(self.distance)

    def dense(self) -> Floats:
        """The m x n weights: 0 for a point that a fit does not use, and NaN for a vector that has no fit."""
        return self.spread(self.weights, np.arange(max(self.point_count, self.indices.max(initial=-1) + 1)))

    def to_frame(self, wide: bool = False) -> Any:
        """A pandas table with the columns of a CSV result. `wide` has a column for each point that any fit uses."""
        import pandas  # type: ignore[import-untyped,unused-ignore]

        from nearspan.core.tables import UsedPoints, table_columns

        return pandas.DataFrame(table_columns(self, wide=UsedPoints([self]) if wide else None))

    def spread(self, values: Floats, points: Ints, unused: float = 0.0) -> Floats:
        """m x k `values` as a column for each of `points`, which rise and hold all of `indices`."""
        rows, places = np.nonzero(self.indices >= 0)
        spread = np.full((len(self), len(points)), unused)
        spread[rows, np.searchsorted(points, self.indices[rows, places])] = values[rows, places]
        spread[np.isnan(self.distance)] = np.nan
        return spread

    def measures(self) -> Iterator[tuple[Measure, NDArray[Any]]]:
        """Those that are present, with their values."""
        return ((each, values) for each in MEASURES if (values := getattr(self, each.name)) is not None)

    def named_points(self) -> Iterator[tuple[Ints, NDArray[np.object_] | None]]:
        """Each array of indices, with its labels."""
        yield self.indices, self.labels
        if self.rival_indices is not None:
            yield self.rival_indices, self.rival_labels

    def with_nested(self) -> list["Fits"]:
        """These fits, their alternatives and their sizes."""
        return [self, *(self.alternatives or ()), *(self.by_size or ())]

    def rows(self, rows: slice) -> "Fits":
        """The fits of some of the vectors."""
        own: dict[str, Any] = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        for name in NESTED:
            own[name] = getattr(self, name) and [each.rows(rows) for each in getattr(self, name)]
        return replace(self, **own, vector_labels=self.vector_labels and self.vector_labels[rows])


NESTED = ("alternatives", "by_size")
MEASURES: tuple[Measure, ...] = tuple(
    measure._replace(name=each.name, column=measure.column or each.name, always=each.default is not None)
    for each in fields(Fits)
    if (measure := each.metadata.get("measure"))
)


def row_blocks(m: int, values: int, most: int = 1 << 18) -> Iterator[slice]:
    """m rows of so many `values` each, in runs that hold at most `most` values, or one row."""
    step = max(most // max(values, 1), 1)
    return (slice(start, min(start + step, m)) for start in range(0, m, step))


def combine(points: Points, indices: Ints, weights: Floats) -> Floats:
    """The m x d weighted sums of the points that m x k `indices` name. Padding has weight 0."""
    total = np.empty((len(indices), points.shape[1]))
    for rows in row_blocks(len(indices), indices.shape[1] * points.shape[1]):
        np.einsum("mk,mkd->md", weights[rows], points[indices[rows]], out=total[rows])
    return total
