"""The one definition of query and build options, for the library, HTTP, batch jobs and the command line."""

import math
from collections.abc import Mapping
from functools import cache, lru_cache, partial
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    StrictStr,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from nearspan.core.criteria import Criterion
from nearspan.core.findings import explain
from nearspan.errors import InvalidOption

Family = Literal["subspace", "flat", "simplex", "cone"]
Kind = Literal["gram", "graph", "induced"]
MatchBy = Literal["name", "position", "shared", "resample"]
FAMILIES: tuple[Family, ...] = get_args(Family)
AFFINE: tuple[Family, ...] = ("flat", "simplex")  # the weights sum to 1
NON_NEGATIVE: tuple[Family, ...] = ("simplex", "cone")

MAX_K = 256
MAX_INDUCED_K = 32
MAX_TOP = 100

PointName = StrictInt | StrictStr  # a position among the points, or a label
GroupName = Annotated[str, Field(coerce_numbers_to_str=True)]  # groups given as numbers are kept as text
Size = Annotated[int, Field(ge=1, le=MAX_K, strict=True)]
Weight = Annotated[float, Field(ge=-1e100, le=1e100)]
WeightList = Annotated[list[Weight | None], Field(fail_fast=True)]
FOR_EACH_POINT = ("min_weight", "max_weight")
BOUNDS_AND_RIDGE = (*FOR_EACH_POINT, "min_origin", "max_origin", "ridge")


def _read_bound(infinity: float, bound: Any) -> Any:
    """JSON has no infinity, so the lack of a bound is held as None. A fault is found on one side of the union alone."""

    def held(value: Any) -> Any:
        return None if isinstance(value, float) and value == infinity else value

    if isinstance(bound, list):
        return _adapter(is_list=True).validate_python([held(each) for each in bound])
    return None if held(bound) is None else _adapter(is_list=False).validate_python(bound)


@cache
def _adapter(is_list: bool) -> TypeAdapter[Any]:
    return TypeAdapter(WeightList if is_list else Weight, config=ConfigDict(allow_inf_nan=False))


_LOWER, _UPPER = (BeforeValidator(partial(_read_bound, infinity)) for infinity in (-math.inf, math.inf))


class Options(BaseModel):
    """Options that refuse unknown names and numbers that are not finite."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class SetOptions(Options):
    """Which sets of points compete, and how they are measured: what queries and selections share."""

    k: Size
    """Use at most this many points."""
    epsilon: float = Field(default=0.0, ge=0, le=1e6)
    """Stop once the answer is proven within 1 + epsilon of the best."""
    exclude: list[PointName] | None = Field(default=None, fail_fast=True)
    """Points that may not be used, by index or label. A repeated label excludes all its points."""
    only: list[PointName] | None = Field(default=None, fail_fast=True)
    """The only points that may be used, by index or label. A repeated label admits all its points."""
    only_groups: list[GroupName] | None = Field(default=None, fail_fast=True)
    """The only groups whose points may be used."""
    exclude_groups: list[GroupName] | None = Field(default=None, fail_fast=True)
    """Groups whose points may not be used."""
    include: list[PointName] | None = Field(default=None, fail_fast=True)
    """Points that take one of the k places in every answer, by index or label. They are listed even at weight 0."""
    one_per_group: bool = False
    """Use at most one point of each group."""
    intercept: bool = False
    """Add a constant with a free weight, which takes no place and is outside the sum."""
    dimension_weights: list[Annotated[float, Field(ge=0, le=1e100)]] | None = Field(default=None, fail_fast=True)
    """Minimise the sum of w * residual^2, with one w for each of the points' dimensions. Zero drops a dimension."""
    criterion: Criterion | None = None
    """Choose the size too: answer with the set of at most k points that has the least score."""
    match_by: MatchBy = "name"
    """How to pair the vectors' dimensions with the points' when both sides name them: by name, which converts and
    resamples a physical axis; by position; on the shared names alone; or by resampling names that are numbers."""


class QueryOptions(SetOptions):
    """What to find for each vector."""

    time_limit: float | None = Field(default=1.0, ge=0)
    """Seconds for each vector. Null means until proven or, over HTTP, until the server's cap for a request."""
    origin: bool = False
    """For flat and simplex: the origin is an extra vertex (shade, cash) that takes no place."""
    top: int = Field(default=1, ge=1, le=MAX_TOP, strict=True)
    """Find this many fits: the best, and the next best as alternatives."""
    by_size: bool = False
    """Also return the best fit at each size from 1 to k."""
    min_gain: float = Field(default=0.0, ge=0, le=1e6)
    """Answer with the smallest size whose distance is within 1 + min_gain of size k's."""
    reconstruct: bool = False
    """Also return the fitted vector."""
    max_rmse: float | None = Field(default=None, ge=0)
    """A fit whose rmse is above this has the status rejected."""
    uncertainty: bool = False
    """Also say how sure the answer is: each point's probability, each weight's error, and the likeliest rivals."""
    ef: int | None = Field(default=None, ge=1, le=10_000, strict=True)
    """For hnswlib indexes: the breadth of each neighbour search. More is slower and nearer."""
    loss: Literal["squares", "counts"] = "squares"
    """For cone: counts fits the values by their likelihood as counts, and shares them out among the points."""
    dispersion: float | None = Field(default=None, ge=0, le=1e6)
    """For counts: variance = mean + dispersion * mean^2, so 0 is Poisson. By default estimated for each vector."""
    min_weight: Annotated[Weight | WeightList | None, _LOWER] = None
    """The least weight of a chosen point, so a buy-in if positive. One number, or one for each point."""
    max_weight: Annotated[Weight | WeightList | None, _UPPER] = None
    """The greatest weight of a chosen point. One number, or one for each point."""
    min_origin: Annotated[Weight | None, _LOWER] = None
    """With `origin`: its least weight."""
    max_origin: Annotated[Weight | None, _UPPER] = None
    """With `origin`: its greatest weight."""
    ridge: float = Field(default=0.0, ge=0, le=1e100)
    """Minimise distance^2 + ridge * the sum of the points' squared weights."""

    @model_validator(mode="after")
    def _suit_each_other(self) -> Self:
        if self.dispersion is not None and self.loss != "counts":
            raise ValueError("`dispersion` is for `loss=counts`. Set that, or leave it out")
        if self.intercept and self.loss == "counts":
            raise ValueError("`loss=counts` cannot honour `intercept`. Add a constant point, and `include` it")
        if self.criterion is not None and self.min_gain:
            raise ValueError("`criterion` and `min_gain` are two ways to choose the size. Give one")
        if not self.origin and (self.min_origin is not None or self.max_origin is not None):
            name = "max_origin" if self.min_origin is None else "min_origin"
            raise ValueError(f"`{name}` bounds the origin's weight, and so needs `origin`. Set that, or leave it out")
        for name in BOUNDS_AND_RIDGE if self.loss == "counts" else ():
            if getattr(self, name) != QueryOptions.model_fields[name].default:
                raise ValueError(f"`loss=counts` cannot honour `{name}`. Leave it out, or fit by squares")
        return self


class SelectOptions(SetOptions):
    """What to find for all the vectors together."""

    time_limit: float | None = Field(default=1.0, ge=0)
    """Seconds for the search, once the vectors are read. Null means until proven or, over HTTP, the server's cap."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_those_of_one_vector(cls, given: Any) -> Any:
        for name in given if isinstance(given, Mapping) else ():
            if name in (*QueryOptions.model_fields, "family", "members") and name not in cls.model_fields:
                raise ValueError(f"select cannot honour `{name}`, as it finds one set with free weights. Leave it out")
        return given


class Members(Options):
    members: list[PointName] = Field(fail_fast=True)


class IndexOptions(Options):
    """Which index to build."""

    kind: Literal["auto", "gram", "graph", "induced"] = "auto"
    """auto takes gram up to 12,000 points, and graph above that."""
    family: Family | None = None
    """For induced: the one family that the index answers."""
    k: int | None = Field(default=None, ge=1, le=MAX_INDUCED_K, strict=True)
    """For induced: the one k that the index answers."""
    segment_epsilon: float | None = Field(default=None, gt=0, le=1)
    """For an induced simplex index with k = 2: build the segment structure, with factor 1 + segment_epsilon."""

    @model_validator(mode="after")
    def _suit_the_kind(self) -> Self:
        given = [name for name in ("family", "k", "segment_epsilon") if getattr(self, name) is not None]
        if self.kind != "induced" and given:
            raise ValueError(
                f"`{given[0]}` is a build option of the kind 'induced'; other kinds take it with each query"
            )
        if self.kind == "induced" and (self.family is None or self.k is None):
            raise ValueError("the kind 'induced' is built for one family and one k: give both")
        if self.segment_epsilon is not None and (self.family, self.k) != ("simplex", 2):
            raise ValueError("`segment_epsilon` needs family 'simplex' and k = 2")
        return self


Model = TypeVar("Model", bound=BaseModel)
_SCALARS = frozenset({int, float, bool, str, type(None)})


def parse(model: type[Model], values: Mapping[str, Any]) -> Model:
    """Validate `values`, which may hold NumPy's types, or raise `InvalidOption`."""
    if _SCALARS.issuperset(map(type, values.values())):
        parsed: Model = _remembered(model, **values)
        return parsed
    return _validate(model, values)


@lru_cache(maxsize=256, typed=True)
def _remembered(model: type[BaseModel], /, **values: Any) -> Any:
    """Options never change, and a loop over single vectors gives the same ones again and again."""
    return _validate(model, values)


def _validate(model: type[Model], values: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate({name: _plain(value) for name, value in values.items()})
    except ValidationError as error:
        raise InvalidOption(explain(error.errors(), model.model_fields)) from None


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | range | set):
        return [item.item() if isinstance(item, np.generic) else item for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
