"""What every request passes first: access, the body's limits, the last catch for errors, the log and the metrics."""

import asyncio
import logging
from time import monotonic

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nearspan.service.api import errors
from nearspan.service.api.access import Access, is_protected
from nearspan.service.api.metrics import Metrics
from nearspan.service.settings import GRACE_SECONDS, Settings

log = logging.getLogger(__name__)

_UPLOADS = ("/file", "/batches", "/preview", "/excerpt")
_SLOWEST_UPLOAD = 1024  # bytes a second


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
        status = 0

        async def watched(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            await send(message)

        try:
            self._access.check(method, path, scope["query_string"], headers)
            if length := int(headers.get(b"content-length", 0)):
                self._check_size(path, length)
            if length or b"transfer-encoding" in headers:
                receive = self._bounded(scope, receive, counted=not length)
            if path.startswith("/v1"):  # one enters at each turn of the loop, so a probe never waits behind a crowd
                async with self._turn:
                    await asyncio.sleep(0)
            await self._app(scope, receive, watched)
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

    def _bounded(self, scope: Scope, receive: Receive, counted: bool) -> Receive:
        """`receive` for a body that must keep coming and, if its length is `counted` as it does, stay within its limit.

        Waiting uses up a patience that each byte restores a little. A route that sets `timed` gives no more than that.
        """
        limit = self._settings.max_request_seconds
        patience = most = limit + GRACE_SECONDS
        received, whole = 0, False

        async def bounded() -> Message:
            nonlocal patience, received, whole
            if whole:
                return await receive()
            start = monotonic()
            try:
                async with asyncio.timeout(patience):
                    message = await receive()
            except TimeoutError:
                raise errors.TooSlow(
                    f"The body stalled or came too slowly: {received:,} bytes of it, and then a wait beyond the "
                    f"{limit:g} s that a request has (NEARSPAN_MAX_REQUEST_SECONDS). Send it again."
                ) from None
            size, whole = len(message.get("body", b"")), not message.get("more_body")
            received += size
            patience = min(patience - (monotonic() - start) + (0 if "timed" in scope else size / _SLOWEST_UPLOAD), most)
            if counted:
                self._check_size(scope["path"], received)
            return message

        return bounded

    def _check_size(self, path: str, size: int) -> None:
        if path.endswith(_UPLOADS) and path.count("/") != 3:  # a dataset may itself be named "file"
            limit, cure = "max_upload_bytes", "Split the file, or save it as npy or Parquet."
        else:
            limit, cure = "max_json_bytes", "Upload points as a file, and send many vectors as a batch."
        self._settings.check(limit, size, "bytes in the body", cure, errors.TooLarge)
