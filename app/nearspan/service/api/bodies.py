"""The routes that read their own bodies."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator, create_model
from starlette.exceptions import HTTPException

from nearspan.service.api.errors import TooLarge, invalid
from nearspan.service.api.parser import Lengthy, Text, read_fields
from nearspan.service.api.service import service_of
from nearspan.service.settings import Settings

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
Model = TypeVar("Model", bound=BaseModel)


def _pass_arrays(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    return value if isinstance(value, np.ndarray) else validate(value)


# Lists in the schema, and an array after `parse`. The library words what is not finite.
_Number = Annotated[float, Field(strict=True, allow_inf_nan=True)]
_FILLED = Field(min_length=1)
PointRows = Annotated[list[Annotated[list[_Number], _FILLED]], _FILLED, WrapValidator(_pass_arrays)]
VectorRows = Annotated[list[Annotated[list[_Number | None], _FILLED]], _FILLED, WrapValidator(_pass_arrays)]


def parse(model: type[Model], body: Text, settings: Settings, quick: bool = False) -> Model:
    try:
        return model.model_validate(read_fields(body, settings, quick))
    except ValidationError as error:
        raise invalid(error.errors(include_input=False), model.model_fields) from None


class JsonRoute(APIRoute):
    """A route whose body is read by `parse`, whatever its Content-Type says."""

    def get_route_handler(self) -> Handler:
        handler, model = super().get_route_handler(), self.endpoint.__annotations__["body"]

        async def handle(request: Request) -> Response:
            headers = [(b"content-type", b"application/json"), *request.scope["headers"]]  # the first one counts
            parsed = _Parsed({**request.scope, "headers": headers}, request.receive)
            parsed.model = await _parse(request, model, await _receive(request))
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

    It is called directly, since FastAPI's general handling costs more than a small search. Until its body has come,
    it holds only the bytes that it has sent, and no place among the queries.
    """

    def get_route_handler(self) -> Handler:
        endpoint, types = self.endpoint, self.endpoint.__annotations__
        path = create_model("Path", **{name: types[name] for name in self.param_convertors})

        async def handle(request: Request) -> Response:
            try:
                path.model_validate(request.path_params)
            except ValidationError as error:
                raise invalid(error.errors(), ()) from None
            request.scope["timed"] = True
            searches = service_of(request).searches
            with searches.room() as take:
                content = await _receive(request, take)
                with searches.place():
                    body = await _parse(request, types["body"], content)
                    del content
                    reply: Response = await endpoint(request, **request.path_params, body=body)
                    return reply

        return handle


class LongFormRoute(APIRoute):
    """A route whose form may have text fields beyond Starlette's 1 MiB."""

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            most = service_of(request).settings.max_options_bytes
            try:
                await request.form(max_part_size=most)  # the request keeps it
            except HTTPException as error:
                if "exceeded maximum size" not in error.detail:
                    raise
                raise TooLarge(
                    f"A field of the form is above the limit of {most:,} bytes (NEARSPAN_MAX_OPTIONS_BYTES). "
                    "Shorten the options' lists, or name points by index."
                ) from None
            except ValueError as error:
                raise HTTPException(400, "There was an error parsing the body") from error
            return await handler(request)

        return handle


async def _receive(request: Request, take: Callable[[int], None] | None = None) -> bytearray:
    body = bytearray()  # joining chunks would touch twice the memory
    async for chunk in request.stream():
        if take is not None:
            take(len(chunk))
        body += chunk
    return body


async def _parse(request: Request, model: type[Model], body: Text) -> Model:
    settings = service_of(request).settings
    with suppress(Lengthy):
        return parse(model, body, settings, quick=True)
    return await asyncio.to_thread(parse, model, body, settings)
