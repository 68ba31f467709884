"""Every failure as `{code, message}` with its status."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from nearspan.core.findings import explain
from nearspan.errors import Cancelled, InvalidInput, InvalidOption, LimitExceeded, NearspanError
from nearspan.service.storage.errors import Conflict, DiskFull, IndexNotReady, NotFound, VersionMismatch, disk_full
from nearspan.service.storage.records import Problem

log = logging.getLogger(__name__)

_LONGEST_HEADER = 1000
_FILE_FIELDS = ("file", "envi_header", "groups_file")
DATA_FIELDS = ("add", "points", "vectors", "labels", "groups", "dimensions", "declared", *_FILE_FIELDS)


class BadRequest(NearspanError):
    code = "malformed_request"


class Unauthorized(NearspanError):
    code = "unauthorized"


class Forbidden(NearspanError):
    code = "forbidden"


class InvalidName(InvalidInput):
    code = "invalid_name"

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name[:120]!r} is not a valid name. Use up to 100 letters (A to Z), digits, dots, dashes and "
            "underscores, starting with a letter or digit."
        )


class TooSlow(NearspanError):
    code = "request_timeout"


class TooLarge(LimitExceeded):
    code = "payload_too_large"


class TooManyQueries(NearspanError):
    code = "too_many_queries"


class NotReady(NearspanError):
    code = "not_ready"


_STATUSES: dict[type, int] = {
    BadRequest: 400,
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    TooSlow: 408,
    Conflict: 409,
    VersionMismatch: 412,
    TooLarge: 413,
    InvalidInput: 422,
    LimitExceeded: 422,
    TooManyQueries: 429,
    Cancelled: 499,  # the client has gone, so only logs and metrics see it
    NotReady: 503,
    DiskFull: 507,
}
_HEADERS: dict[type, dict[str, str]] = {
    Unauthorized: {"WWW-Authenticate": "Bearer"},
    TooSlow: {"Connection": "close"},
    IndexNotReady: {"Retry-After": "1"},
    TooManyQueries: {"Retry-After": "1"},
}
_DOCUMENTED = {
    400: ("The body is not well-formed JSON or multipart.", "malformed_request", "The body is not valid JSON."),
    401: ("The key is missing or wrong.", "unauthorized", "Send the API key as Authorization: Bearer KEY."),
    403: ("The key is read-only, or another site's page sent this.", "forbidden", "This key may only read and query."),
    404: ("No such dataset, index or job.", "dataset_not_found", "There is no dataset 'soils'."),
    408: ("The body stopped coming.", "request_timeout", "The body did not come in time."),
    409: ("Not possible in the present state.", "dataset_exists", "The dataset 'soils' exists with other content."),
    412: ("If-Match names another version.", "version_mismatch", "The latest version of 'soils' is another."),
    413: ("The body is above a size limit.", "payload_too_large", "The body is above the limit."),
    422: ("Bad input, or work above a limit.", "invalid_option", "Unknown option 'epsilom'. Did you mean 'epsilon'?"),
    429: ("Too many queries are waiting.", "too_many_queries", "Too many queries are waiting. Try again shortly."),
    500: ("A stored file is damaged, or the server failed.", "damaged_file", "The stored file is damaged."),
    503: ("The server is starting or stopping.", "not_ready", "The search is being compiled."),
    507: ("The disk is full.", "disk_full", "The data directory's disk is full."),
}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI description of a route's errors."""
    return {
        status: {
            "model": Problem,
            "description": description,
            "content": {"application/json": {"example": {"code": code, "message": message}}},
        }
        for status, (description, code, message) in _DOCUMENTED.items()
        if status in statuses
    }


def reply(error: BaseException) -> Response:
    """The reply for any failure. One that nobody foresaw is logged, and its details stay in the log."""
    error = disk_full(error) or error
    if isinstance(error, HTTPException) and isinstance(error.__cause__, NearspanError | ClientDisconnect):
        error = error.__cause__  # FastAPI wraps whatever is raised while it reads a form
    if isinstance(error, ClientDisconnect):
        error = Cancelled("The client hung up.")
    if isinstance(error, HTTPException):
        code = BadRequest.code if error.status_code == 400 else HTTPStatus(error.status_code).name.lower()
        message = f"{error.detail.rstrip('.')}. /docs describes each route and its request."
        return _reply(error.status_code, Problem(code=code, message=message), error.headers)
    status = next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)
    if status == 500:
        log.error("a request failed", exc_info=error)
    if isinstance(error, NearspanError):
        named = {"Nearspan-Options": ", ".join(error.options)[:_LONGEST_HEADER]} if error.options else {}
        return _reply(status, Problem.of(error), _HEADERS.get(type(error), {}) | named)
    return _reply(500, Problem(code="internal_error", message="The server failed. Its log has the details."))


def invalid(findings: list[Any], known: Any) -> InvalidInput:
    """Pydantic's findings on a request, as our error. `known` are the names of its body's fields."""
    if findings[0]["type"] == "string_pattern_mismatch" and findings[0]["loc"] in (("name",), ("id",)):
        return InvalidName(findings[0]["input"])
    about_data = findings[0]["loc"][:1] in [(field,) for field in DATA_FIELDS]
    return (InvalidInput if about_data else InvalidOption)(explain(findings, known))


def install(app: FastAPI) -> None:
    """What these handlers do not catch reaches `Middleware`, which gives it to `reply` too."""

    async def handle(request: Request, error: Exception) -> Response:
        if isinstance(error, RequestValidationError):
            error = _from_validation(request, error)
        elif isinstance(error, HTTPException) and error.status_code == 404:
            parts = request.scope["raw_path"].decode("latin-1").split("/")
            if slashed := [part for part in parts if "%2f" in part.lower()]:
                error = InvalidName(slashed[0])
        return reply(error)

    for kind in (NearspanError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, handle)


def _from_validation(request: Request, error: RequestValidationError) -> InvalidInput:
    body = request.scope["route"].body_field
    known = () if body is None else body.field_info.annotation.model_fields
    return invalid([{**finding, "loc": finding["loc"][1:] or ("file",)} for finding in error.errors()], known)


def _reply(status: int, problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    return Response(problem.model_dump_json(), status, headers, "application/json")
