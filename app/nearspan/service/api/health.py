"""/healthz, /readyz and /metrics."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from nearspan.service.api import snapshot
from nearspan.service.api.errors import NotReady, problems
from nearspan.service.api.service import service_of
from nearspan.service.storage.records import Record

router = APIRouter(tags=["operations"], responses=problems(403))


class Health(Record):
    status: Literal["ok"]


@router.get("/healthz")
async def get_health() -> Health:
    """The process is alive."""
    return Health(status="ok")


@router.get("/readyz", responses=problems(503))
async def get_readiness(request: Request) -> Health:
    """Queries are answered at full speed: the search is compiled and the indexes are loaded. Redis is not needed."""
    service = service_of(request)
    if service.stopping:
        raise NotReady("The server is shutting down.")
    if not service.ready.is_set():
        raise NotReady("The server is loading its indexes and the search. The very first start compiles that.")
    return Health(status="ok")


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}, **problems(401)},
)
async def get_metrics(request: Request) -> Response:
    """Prometheus metrics."""
    service = service_of(request)
    await service.queue.check()
    text = await asyncio.to_thread(snapshot.render, service, await service.queue.workers())
    return Response(text, media_type=CONTENT_TYPE_LATEST)
