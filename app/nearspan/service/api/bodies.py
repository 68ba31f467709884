"""JSON bodies, whose matrices go straight to NumPy: parsing numbers is most of what a large query costs."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import cache
from threading import get_ident
from typing import Annotated, Any, TypeVar

import numpy as np
import simdjson
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator, create_model
from pydantic_core import from_json

from nearspan.core.arrays import Floats
from nearspan.service.api.errors import BadRequest, invalid
from nearspan.service.api.service import service_of
from nearspan.service.settings import Settings

_INLINE_BYTES = 4 << 20  # a larger body is parsed in a thread
_MOST_VALUES = 1 << 20  # converted in one call, which holds the GIL
_ROW_LIMITS = {
    "points": ("max_points", "Use fewer points."),
    "vectors": ("max_vectors", "Split the request, or send the vectors as a batch."),
}

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
Model = TypeVar("Model", bound=BaseModel)


def _pass_arrays(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    return value if isinstance(value, np.ndarray) else validate(value)


# Lists in the schema, and an array after `parse` unless something is amiss. The library words what is not finite.
_Number = Annotated[float, Field(strict=True, allow_inf_nan=True)]
_FAST = Field(min_length=1, fail_fast=True)
PointRows = Annotated[list[Annotated[list[_Number], _FAST]], _FAST, WrapValidator(_pass_arrays)]
VectorRows = Annotated[list[Annotated[list[_Number | None], _FAST]], _FAST, WrapValidator(_pass_arrays)]


def parse(model: type[Model], body: bytes, settings: Settings) -> Model:
    try:
        fields = _read(body, settings)
    except _NotPlain:
        try:  # this parser also takes NaN and Infinity, as Python writes them, and says where a fault is
            fields = from_json(body.removeprefix(b"\xef\xbb\xbf"))
        except ValueError as error:
            raise BadRequest(f"The body is not valid JSON ({error}). It may be cut short.") from None
        if not isinstance(fields, dict):
            raise BadRequest("The body must be a JSON object, with its fields by name.") from None
        for name in _ROW_LIMITS.keys() & fields.keys():
            if isinstance(fields[name], list):
                _check_shape(name, fields[name], settings)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid(error.errors(include_input=False), model.model_fields) from None


class _NotPlain(Exception):
    """The body is for the slower parser, which can say what is wrong with it."""


@cache
def _parser(thread: int) -> simdjson.Parser:
    """A new parser's buffers take longer to fault in than the body takes to parse."""
    return simdjson.Parser()


def _read(body: bytes, settings: Settings) -> dict[str, Any]:
    try:
        document: Any = (_parser(get_ident()) if len(body) <= _INLINE_BYTES else simdjson.Parser()).parse(body)
    except (ValueError, RuntimeError):
        raise _NotPlain from None
    if not isinstance(document, simdjson.Object) or len(document) > 100:
        raise _NotPlain
    fields: dict[str, Any] = {}
    brackets = 0
    for name in document:
        if name in fields or "\0" in name:
            raise _NotPlain
        value: Any = document[name]
        if name in _ROW_LIMITS and isinstance(value, simdjson.Array):
            _check_shape(name, value, settings)
            brackets += 1 + len(value)
            value = _matrix(value)
        elif isinstance(value, simdjson.Array):
            brackets += value.mini.count(b"[")  # type: ignore[arg-type]
            value = value.as_list()
        elif isinstance(value, simdjson.Object):
            raise _NotPlain
        elif isinstance(value, str):
            brackets += value.count("[")
        fields[name] = value
    if brackets != np.count_nonzero(np.frombuffer(body, np.uint8) == ord("[")):  # as_buffer flattens deeper lists
        raise _NotPlain
    return fields


def _check_shape(name: str, rows: Any, settings: Settings) -> None:
    limit, cure = _ROW_LIMITS[name]
    settings.check(limit, len(rows), name, cure)
    if len(rows) and isinstance(rows[0], list | simdjson.Array):
        settings.check("max_dimensions", len(rows[0]), "dimensions", "Check that each row is one point or vector.")


def _matrix(rows: Any) -> Floats:
    """Rows of numbers and nulls, all of one length."""
    lengths = {len(row) if isinstance(row, simdjson.Array) else 0 for row in rows}
    if len(lengths) != 1 or 0 in lengths:
        raise _NotPlain
    shape = len(rows), lengths.pop()
    try:
        if shape[0] * shape[1] <= _MOST_VALUES:
            return np.frombuffer(rows.as_buffer(of_type="d")).reshape(shape)
    except (TypeError, ValueError):
        pass
    matrix = np.empty(shape)
    for number, row in enumerate(rows):
        try:
            matrix[number] = np.frombuffer(row.as_buffer(of_type="d")).reshape(shape[1])
        except (TypeError, ValueError):
            values = row.as_list()
            if not set(map(type, values)) <= {float, int, type(None)}:
                raise _NotPlain from None
            matrix[number] = values
    return matrix


class JsonRoute(APIRoute):
    """A route whose body is read by `parse`, whatever its Content-Type says."""

    def get_route_handler(self) -> Handler:
        handler, model = super().get_route_handler(), self.endpoint.__annotations__["body"]

        async def handle(request: Request) -> Response:
            parsed = _Parsed({**request.scope, "headers": [(b"content-type", b"application/json")]}, request.receive)
            parsed.model = await _read_body(request, model)
            return await handler(parsed)

        return handle


class _Parsed(Request):
    """Hands FastAPI a body that is already a model."""

    model: BaseModel

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> Any:
        return self.model


class QueryRoute(APIRoute):
    """A route that takes only `request`, path parameters and `body`, and makes its own reply.

    It is called directly, since FastAPI's general handling costs more than a small search. It takes its place among
    the waiting queries before its body is read.
    """

    def get_route_handler(self) -> Handler:
        endpoint, types = self.endpoint, self.endpoint.__annotations__
        path = create_model("Path", **{name: types[name] for name in self.param_convertors})

        async def handle(request: Request) -> Response:
            try:
                path.model_validate(request.path_params)
            except ValidationError as error:
                raise invalid(error.errors(), ()) from None
            with service_of(request).searches.admission(request.scope["length"]):
                body = await _read_body(request, types["body"])
                reply: Response = await endpoint(request, **request.path_params, body=body)
                return reply

        return handle


async def _read_body(request: Request, model: type[Model]) -> Model:
    body, settings = b"".join([chunk async for chunk in request.stream()]), service_of(request).settings
    if len(body) <= _INLINE_BYTES:
        return parse(model, body, settings)
    return await asyncio.to_thread(parse, model, body, settings)
