"""What every request passes first: access, the size limit, the last catch for errors, the log and the metrics."""

import asyncio
import logging
from time import monotonic

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nearspan.service.api import errors
from nearspan.service.api.access import Access, is_protected
from nearspan.service.api.metrics import Metrics
from nearspan.service.settings import Settings

log = logging.getLogger(__name__)

_UPLOADS = ("/file", "/batches", "/preview")


class Middleware:
    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._settings, self._metrics = app, settings, metrics
        self._access = Access(settings)
        self._turn = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        scope["arrived"] = start = monotonic()
        method, path, headers = scope["method"], scope["path"], dict(scope["headers"])
        status = received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(path, received)
            return message

        async def watched(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            await send(message)

        try:
            self._access.check(method, path, headers)
            scope["length"] = length = int(headers.get(b"content-length", 0))
            if length:
                self._check_size(path, length)
            if path.startswith("/v1"):  # one enters at each turn of the loop, so a probe never waits behind a crowd
                async with self._turn:
                    await asyncio.sleep(0)
            await self._app(scope, receive if length else counted, watched)
        except Exception as error:
            if status:
                raise
            await errors.reply(error)(scope, receive, watched)
        finally:
            seconds = monotonic() - start
            self._metrics.observe(getattr(scope.get("route"), "name", "none"), status, seconds)
            level = logging.INFO if is_protected(path) and path != "/metrics" else logging.DEBUG
            if log.isEnabledFor(level):
                fields = {"method": method, "path": path, "status": status, "ms": round(seconds * 1e3, 2)}
                log.log(level, "request", extra={"fields": fields})

    def _check_size(self, path: str, size: int) -> None:
        if path.endswith(_UPLOADS) and path.count("/") != 3:  # a dataset may itself be named "file"
            limit, cure = "max_upload_bytes", "Split the file, or save it as npy or Parquet."
        else:
            limit, cure = "max_json_bytes", "Upload points as a file, and send many vectors as a batch."
        self._settings.check(limit, size, "bytes in the body", cure, errors.TooLarge)
