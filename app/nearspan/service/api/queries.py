"""Answering vectors at once: on a stored dataset, or on points that come with them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from time import monotonic
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict, Field

from nearspan.core.control import Control
from nearspan.core.fits import Fits
from nearspan.core.options import IndexOptions, PointName, QueryOptions
from nearspan.errors import InvalidOption, LimitExceeded
from nearspan.library.index import Index, estimate
from nearspan.offline import nearest_segments
from nearspan.service.api.bodies import QueryRoute, VectorRows
from nearspan.service.api.common import DatasetName, FamilyName, encode, json_reply
from nearspan.service.api.datasets import POINTS_EXAMPLE, NameList, PointsRequest
from nearspan.service.api.errors import TooManyQueries, problems
from nearspan.service.api.results import QueryReply, encode_results
from nearspan.service.api.service import service_of
from nearspan.service.jobs.batches import values_per_vector
from nearspan.service.settings import Settings
from nearspan.service.storage.records import AUTO

router = APIRouter(tags=["queries"], route_class=QueryRoute)

_OPTIONS = frozenset(QueryOptions.model_fields)
_SMALL_WORK = 3e8  # multiplications, if every vector needed a Gram matrix of its own: a few milliseconds
_SMALL_SECONDS = 0.002
_SMALL_COUNT = 16
_LARGE_BYTES = 64 << 20
_large_solve = threading.Lock()  # solves that build a large index take turns, so that their memory does not add up


class _Question(QueryOptions):
    vectors: VectorRows | None = None
    """m rows of d numbers. Null marks a missing value."""
    members: list[PointName] | None = Field(default=None, min_length=1, fail_fast=True)
    """In place of vectors: points by index or label, each to be fitted by the others."""

    @property
    def count(self) -> int:
        return len(self.members or ()) if self.vectors is None else len(self.vectors)

    def keywords(self, control: Control, seconds: float | None) -> dict[str, Any]:
        """The library's keywords, for a call that has `seconds` in all."""
        options = {name: getattr(self, name) for name in self.model_fields_set & _OPTIONS}
        limits = {"total_time_limit": seconds, "threads": control.threads, "cancel": control.cancel}
        return {"vectors": self.vectors, "members": self.members, **options, **limits}

    def check_size(self, settings: Settings, d: int, groups: int) -> None:
        m, cure = self.count, "Split the request, or send the vectors as a batch."
        settings.check("max_vectors", m, "vectors", cure)
        settings.check("max_reply_values", m * values_per_vector(self, d, groups), "values in the reply", cure)
        if self.members:
            settings.check("max_reply_values", m * d, "values in the members' vectors", "Split the request.")


class QueryRequest(_Question):
    """Vectors, and what to find for each."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"vectors": [[0.11, 0.16, 0.38]], "k": 2}, {"members": [0], "k": 3, "top": 2}]}
    )

    dimensions: NameList | None = None
    """The names of the vectors' coordinates, to match with the points'."""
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


@router.post(
    "/v1/datasets/{name}/query/{family}", response_model=QueryReply, responses=problems(400, 404, 409, 413, 429, 507)
)
async def query(request: Request, name: DatasetName, family: FamilyName, body: QueryRequest) -> Response:
    """For each vector, find the at most k points of the dataset whose combination is nearest to it."""
    service = service_of(request)
    id = AUTO if body.index is None else body.index
    version, index = await service.indexes.get(name, id)
    body.check_size(service.settings, version.d, version.group_count)

    search = partial(index.query, family=family, dimensions=body.dimensions)
    if service.ready.is_set() and _is_small(body, index):  # a hand-off to a thread would cost more than the search
        share = _SMALL_SECONDS / body.count
        limit = share if body.time_limit is None else min(body.time_limit, share)
        keywords = body.keywords(Control(), None)
        keywords["time_limit"] = limit
        fits = search(**keywords)
        if limit == body.time_limit or not _is_cut_short(fits):
            return _reply(request, *_encode(request, fits, version.id, id))
    return await _answer(request, lambda control: search(**body.keywords(control, _time_left(request))), version.id, id)


@router.post("/v1/solve/{family}", response_model=QueryReply, responses=problems(400, 404, 413, 429))
async def solve(request: Request, family: FamilyName, body: SolveRequest) -> Response:
    """The same as a query, on points that come with the request. Nothing is stored."""
    settings = service_of(request).settings
    n, d = len(body.points), len(body.points[0])
    body.check_size(settings, d, len(set(body.groups or ())))
    names = {"labels": body.labels, "groups": body.groups, "dimensions": body.dimensions}
    if body.method == "offline" and family != "simplex":
        raise InvalidOption("method 'offline' finds the nearest segment: use it on solve/simplex with k = 2.")

    def keep_time(_: float) -> None:
        if not _time_left(request):
            raise LimitExceeded(
                f"Preparing these points takes more than the {settings.max_request_seconds:g} s that a request has "
                "(NEARSPAN_MAX_REQUEST_SECONDS). Store them as a dataset, and query that."
            )

    def search(control: Control) -> Fits:
        if body.method == "offline":
            offline = partial(nearest_segments, body.points, vector_dimensions=body.vector_dimensions)
            return offline(**names, **body.keywords(control, _time_left(request)))
        large = estimate(n, d, IndexOptions())[1] > _LARGE_BYTES
        with _turn(_time_left(request)) if large else nullcontext():
            limits = {"memory_limit": settings.max_index_bytes, "threads": control.threads, "cancel": control.cancel}
            index = Index(body.points, **names, **limits, progress=keep_time if large else None)  # type: ignore[arg-type]
            return index.query(
                family=family, dimensions=body.vector_dimensions, **body.keywords(control, _time_left(request))
            )

    return await _answer(request, search, None, None)


async def _answer(
    request: Request, search: Callable[[Control], Fits], version: str | None, index: str | None
) -> Response:
    def work(control: Control) -> tuple[list[str], bytes]:
        return _encode(request, search(control), version, index)

    return _reply(request, *await service_of(request).searches.run(work, request.receive))


def _time_left(request: Request) -> float:
    """The cap runs from a request's arrival, so it covers the wait for a turn too."""
    arrived: float = request.scope["arrived"]
    return max(arrived + service_of(request).settings.max_request_seconds - monotonic(), 0.0)


@contextmanager
def _turn(seconds: float) -> Iterator[None]:
    if not _large_solve.acquire(timeout=seconds):
        raise TooManyQueries(
            "Solves on many points take turns, and this one's did not come within NEARSPAN_MAX_REQUEST_SECONDS. "
            "Try again shortly, or store the points as a dataset."
        )
    try:
        yield
    finally:
        _large_solve.release()


def _is_small(body: QueryRequest, index: Index) -> bool:
    """Whether the event loop can afford all that a time limit does not cover."""
    (n, d), m = index.points.shape, body.count
    lists_names = body.exclude or body.only or body.only_groups or body.exclude_groups
    plain = index.kind == "gram" and body.k <= 2 and body.top == 1 and not lists_names
    return plain and 0 < m <= _SMALL_COUNT and m * (n + 100) ** 2 * (d + 60) <= _SMALL_WORK


def _is_cut_short(fits: Fits) -> bool:
    return any("unproven" in each.status.tolist() for each in (fits, *(fits.by_size or ())))


def _encode(request: Request, fits: Fits, version: str | None, index: str | None) -> tuple[list[str], bytes]:
    reply = {"results": encode_results(fits), "dataset_version": version, "index": index}
    return fits.status.tolist(), encode({**reply, "took_ms": round((monotonic() - request.scope["arrived"]) * 1e3, 3)})


def _reply(request: Request, statuses: list[str], body: bytes) -> Response:
    service_of(request).metrics.answers.update(statuses)
    return json_reply(body)
