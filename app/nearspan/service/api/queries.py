"""Answering vectors at once: on a stored dataset, or on points that come with them."""

from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict, Field

from nearspan.core.control import Control
from nearspan.core.fits import Fits
from nearspan.core.options import IndexOptions, PointName, QueryOptions
from nearspan.errors import InvalidOption, LimitExceeded
from nearspan.formats import values_per_vector
from nearspan.library.index import Index
from nearspan.library.memory import build_for_one_vector, estimate
from nearspan.offline import nearest_segments
from nearspan.service.api.bodies import QueryRoute, VectorRows
from nearspan.service.api.common import DatasetName, FamilyName, check_names, encode, json_reply
from nearspan.service.api.datasets import POINTS_EXAMPLE, NameList, PointsRequest
from nearspan.service.api.dimensions import VectorDimensions
from nearspan.service.api.errors import problems
from nearspan.service.api.pacing import LARGE_BYTES, Load, deadline_of, large_turn, paced, time_left, took_ms
from nearspan.service.api.results import QueryReply, describe, encode_results, name_bytes
from nearspan.service.api.service import service_of
from nearspan.service.settings import Settings
from nearspan.service.storage.records import AUTO

router = APIRouter(tags=["queries"], route_class=QueryRoute, responses=problems(400, 404, 408, 413, 429))

_OPTIONS = frozenset(QueryOptions.model_fields)
_DEFAULTS = {name: field.default for name, field in QueryOptions.model_fields.items()}
_ALL = slice(None)
_SMALL_OPTIONS = frozenset(
    {"k", "epsilon", "time_limit", "one_per_group", "origin", "intercept", "dimension_weights", "reconstruct"}
)
_SMALL_NAME_BYTES = 100_000
_SMALL_WORK = 3e8  # multiplications, if every vector needed a Gram matrix of its own: a few milliseconds
_SMALL_SECONDS = 0.002
_SMALL_COUNT = 16


class _Question(QueryOptions):
    vectors: VectorRows | None = None
    """m rows of d numbers. Null marks a missing value."""
    members: list[PointName] | None = Field(default=None, min_length=1, fail_fast=True)
    """In place of vectors: points by index or label, each to be fitted by the others."""

    @property
    def count(self) -> int:
        return len(self.members or ()) if self.vectors is None else len(self.vectors)

    def keywords(self, rows: slice, control: Control, seconds: float | None) -> dict[str, Any]:
        """The library's keywords, for a call that has `seconds` in all for some of the vectors."""
        options = {name: getattr(self, name) for name in self.model_fields_set & _OPTIONS}
        limits = {"total_time_limit": seconds, "threads": control.threads, "cancel": control.cancel}
        vectors, members = (None if each is None else each[rows] for each in (self.vectors, self.members))
        return {"vectors": vectors, "members": members, **options, **limits}

    def load(self, n: int, d: int, groups: int) -> Load:
        sizes = self.k if self.by_size or self.min_gain else 1
        written = values_per_vector(self, d, groups)
        held = d + written + self.top * sizes * (self.k + 6)
        return Load(self.count, work=float(n) * d * self.k * sizes, held=held, written=written)

    def check_size(self, settings: Settings, d: int, groups: int) -> None:
        m, cure = self.count, "Split the request, or send the vectors as a batch."
        settings.check("max_vectors", m, "vectors", cure)
        settings.check("max_reply_values", m * values_per_vector(self, d, groups), "values in the reply", cure)
        if self.members:
            settings.check("max_reply_values", m * d, "values in the members' vectors", "Split the request.")


class QueryRequest(VectorDimensions, _Question):
    """Vectors, and what to find for each."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"vectors": [[0.11, 0.16, 0.38]], "k": 2}, {"members": [0], "k": 3, "top": 2}]}
    )

    index: str | None = None
    """The id of the index that should answer. By default auto."""


class SolveRequest(_Question, PointsRequest):
    """Points, vectors, and what to find for each vector."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{**POINTS_EXAMPLE, "vectors": [[0.11, 0.16, 0.38]], "k": 2}]}
    )

    vector_dimensions: NameList | None = None
    """The names of the vectors' coordinates, if their order differs from that of `dimensions`."""
    method: Literal["auto", "offline"] = "auto"
    """offline, for a simplex with k = 2, builds no index and comes within about twice the least distance."""


@router.post("/v1/datasets/{name}/query/{family}", response_model=QueryReply, responses=problems(409, 507))
async def query(request: Request, name: DatasetName, family: FamilyName, body: QueryRequest) -> Response:
    """For each vector, find the at most k points of the dataset whose combination is nearest to it."""
    service = service_of(request)
    id = AUTO if body.index is None else body.index
    version, index = await service.indexes.get(name, id)
    body.check_size(service.settings, version.d, version.group_count)

    search = partial(index.query, family=family, dimensions=body.described())
    if service.ready.is_set() and _is_small(body, index):  # a hand-off to a thread would cost more than the search
        share = _SMALL_SECONDS / body.count
        limit = share if body.time_limit is None else min(body.time_limit, share)
        keywords = body.keywords(_ALL, Control(), None)
        keywords["time_limit"] = limit
        fits = search(**keywords)
        names = name_bytes(fits)
        if (limit == body.time_limit or not _is_cut_short(fits)) and names <= _SMALL_NAME_BYTES:
            return _reply(request, fits.status.tolist(), encode_results(fits, names), describe(fits), version.id, id)

    def answer(control: Control) -> Iterator[Fits]:
        return _paced(request, body, search, body.load(version.n, version.d, version.group_count), control)

    return await _answer(request, answer, version.id, id)


@router.post("/v1/solve/{family}", response_model=QueryReply)
async def solve(request: Request, family: FamilyName, body: SolveRequest) -> Response:
    """The same as a query, on points that come with the request. Nothing is stored."""
    settings = service_of(request).settings
    n, d = len(body.points), len(body.points[0])
    groups = len(set(body.groups or ()))
    body.check_size(settings, d, groups)
    names: dict[str, Any] = {"labels": body.labels, "groups": body.groups, "dimensions": body.dimensions}
    if body.method == "offline" and family != "simplex":
        raise InvalidOption("method 'offline' finds the nearest segment: use it on solve/simplex with k = 2.")

    def keep_time(_: float) -> None:
        if not time_left(request):
            raise LimitExceeded(
                f"Preparing these points takes more than the {settings.max_request_seconds:g} s that a request has "
                "(NEARSPAN_MAX_REQUEST_SECONDS). Store them as a dataset, and query that."
            )

    def answer(control: Control) -> Iterator[Fits]:
        if body.method == "offline":
            offline = partial(nearest_segments, body.points, vector_dimensions=body.vector_dimensions, **names)
            yield from _paced(request, body, offline, body.load(n, d, groups), control)
            return
        large = estimate(n, d, IndexOptions())[1] > LARGE_BYTES
        with large_turn(time_left(request)) if large else nullcontext():
            limit = settings.max_index_bytes
            build = build_for_one_vector(n, d, body.k, limit) if body.count == 1 else {"memory_limit": limit}
            build |= {"threads": control.threads, "cancel": control.cancel, "progress": keep_time if large else None}
            index = Index(body.points, **names, **build)
            search = partial(index.query, family=family, dimensions=body.vector_dimensions)
            yield from _paced(request, body, search, body.load(n, d, groups), control)

    return await _answer(request, answer, None, None)


def _paced(
    request: Request, body: _Question, search: Callable[..., Fits], load: Load, control: Control
) -> Iterator[Fits]:
    limit = service_of(request).settings.max_request_seconds
    return paced(lambda *part: search(**body.keywords(*part)), load, control, deadline_of(request), limit)


async def _answer(
    request: Request, answer: Callable[[Control], Iterator[Fits]], version: str | None, index: str | None
) -> Response:
    service = service_of(request)

    def work(control: Control) -> tuple[list[str], list[bytes], dict[str, Any]]:
        statuses: list[str] = []
        results: list[bytes] = []
        shared: dict[str, Any] = {"notes": ()}
        all_names = 0
        with closing(answer(control)) as parts:  # type: ignore[type-var]
            for fits in parts:
                all_names += (names := name_bytes(fits))
                check_names(service.settings, all_names, "Split the request, send the vectors as a batch")
                statuses += fits.status.tolist()
                results += encode_results(fits, names)
                shared = describe(fits) | {"notes": tuple(dict.fromkeys(shared["notes"] + fits.notes))}
        return statuses, results, shared

    return _reply(request, *await service.searches.run(work, request.receive), version, index)


def _is_small(body: QueryRequest, index: Index) -> bool:
    """Whether the event loop can afford all that a time limit does not cover."""
    (n, d), m = index.points.shape, body.count
    others = body.model_fields_set & _OPTIONS - _SMALL_OPTIONS
    plain = index.kind == "gram" and body.k <= 2 and all(getattr(body, name) == _DEFAULTS[name] for name in others)
    small = 0 < m <= _SMALL_COUNT and m * (n + 100) ** 2 * (d + 60) <= _SMALL_WORK
    named_alike = body.dimensions is None or index.dimensions in (None, tuple(body.dimensions))  # else slow to pair
    by_index = str not in map(type, body.members or ())  # a mistyped label is slow to advise on
    return plain and small and named_alike and body.declared is None and by_index


def _is_cut_short(fits: Fits) -> bool:
    return any("unproven" in each.status.tolist() for each in (fits, *(fits.by_size or ())))


def _reply(
    request: Request,
    statuses: list[str],
    results: list[bytes],
    shared: dict[str, Any],
    version: str | None,
    index: str | None,
) -> Response:
    service_of(request).metrics.answers.update(statuses)
    rest = encode({**shared, "dataset_version": version, "index": index, "took_ms": took_ms(request)})
    pieces = [piece for run in results for piece in (b",", run)]
    return json_reply(b'{"results":[', *pieces[1:], b"]," + rest[1:])
