"""/v1/datasets/{name}/select: one set of points for many vectors."""

import threading
from contextlib import nullcontext

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict

from nearspan.core.control import Control
from nearspan.core.options import SelectOptions
from nearspan.core.selection import Selection
from nearspan.errors import Cancelled, LimitExceeded
from nearspan.service.api.bodies import QueryRoute, VectorRows
from nearspan.service.api.common import DatasetName, encode, json_reply
from nearspan.service.api.dimensions import VectorDimensions
from nearspan.service.api.errors import problems
from nearspan.service.api.pacing import LARGE_BYTES, large_turn, time_left, took_ms
from nearspan.service.api.service import service_of
from nearspan.service.settings import GRACE_SECONDS
from nearspan.service.storage.records import AUTO
from nearspan.service.storage.selected import SelectedPoints

router = APIRouter(tags=["queries"], route_class=QueryRoute, responses=problems(400, 404, 408, 409, 413, 429, 507))


class SelectRequest(VectorDimensions, SelectOptions):
    """Vectors, and what to find for all of them together."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"vectors": [[0.11, 0.16, 0.38], [0.15, 0.21, 0.34]], "k": 2}]}
    )

    vectors: VectorRows
    """m rows of d numbers. Null marks a missing value."""
    index: str | None = None
    """The id of the index whose points to use. Every kind gives the same answer. By default auto."""


class SelectReply(SelectedPoints):
    """The points whose span is nearest to all the vectors together."""

    dataset_version: str
    index: str
    took_ms: float


@router.post("/v1/datasets/{name}/select", response_model=SelectReply)
async def select(request: Request, name: DatasetName, body: SelectRequest) -> Response:
    """Find the at most k points of the dataset whose span is nearest to all the vectors together."""
    service, id = service_of(request), AUTO if body.index is None else body.index
    version, index = await service.indexes.get(name, id)
    limit = service.settings.max_request_seconds
    keywords = {field: value for field, value in body if field not in ("index", "declared")}
    keywords["dimensions"] = body.described()
    is_large = 8 * version.n * max(version.n, version.d) > LARGE_BYTES  # it may hold the points and their Gram matrix

    def search(control: Control) -> Selection:
        with large_turn(time_left(request)) if is_large else nullcontext():
            watchdog = threading.Timer(time_left(request) + GRACE_SECONDS, control.cancel.set)
            watchdog.start()
            try:
                return index.select(**keywords, total_time_limit=time_left(request), cancel=control.cancel)
            except Cancelled:
                if time_left(request):  # the client hung up
                    raise
                raise LimitExceeded(
                    f"Even forward selection took more than the {limit:g} s that a request has "
                    "(NEARSPAN_MAX_REQUEST_SECONDS). Lower k, or use select in a batch's options."
                ) from None
            finally:
                watchdog.cancel()

    selection = SelectedPoints.of(await service.searches.run(search, request.receive))
    took = took_ms(request)
    reply = SelectReply(**selection.model_dump(exclude_unset=True), dataset_version=version.id, index=id, took_ms=took)
    return json_reply(encode(reply.model_dump(mode="json", exclude_unset=True)))
