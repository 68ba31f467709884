"""The application: its routes and its OpenAPI document."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline

from nearspan.service import console
from nearspan.service.api import batches, changes, datasets, errors, health, indexes, jobs, points, queries, selections
from nearspan.service.api.document import complete
from nearspan.service.api.metrics import Metrics
from nearspan.service.api.middleware import Middleware
from nearspan.service.api.service import Service
from nearspan.service.storage.store import Store

_DESCRIPTION = """\
Given n points and a vector, find the at most k points whose combination is nearest to it, with proof.

| Family | Weights |
| --- | --- |
| `subspace` | free |
| `flat` | sum to 1 |
| `simplex` | sum to 1, none negative |
| `cone` | none negative |

Upload points as a dataset, then query it, or send a file of vectors as a batch. Every error is `{code, message}`.
"""


def create_app(store: Store) -> FastAPI:
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with Service.running(store, metrics) as app.state.service:
            yield

    app = _routes(lifespan)
    app.add_middleware(Middleware, settings=store.settings, metrics=metrics)
    return app


def openapi() -> dict[str, Any]:
    return _routes(None).openapi()


def _routes(lifespan: Any) -> FastAPI:
    app = FastAPIOffline(
        title="nearspan",
        version=version("nearspan"),
        description=_DESCRIPTION,
        license_info={"name": "MIT", "identifier": "MIT"},
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
    )
    errors.install(app)
    app.include_router(health.router)
    for resource in (queries, selections, datasets, changes, points, indexes, batches, jobs):
        app.include_router(resource.router, responses=errors.problems(401, 403, 422, 500))
    app.include_router(console.router)
    _add_docs(app)
    generate = app.openapi
    app.openapi = lambda: app.openapi_schema or complete(generate())  # type: ignore[method-assign]
    return app


def _add_docs(app: FastAPI) -> None:
    """Every address is relative, so the page works under whatever path a proxy gives it."""

    @app.get("/docs", include_in_schema=False)
    async def docs_page() -> Response:
        return get_swagger_ui_html(
            openapi_url="./docs.json",
            title="nearspan API",
            swagger_js_url="static-offline-docs/swagger-ui-bundle.js",
            swagger_css_url="static-offline-docs/swagger-ui.css",
            swagger_favicon_url="console/icon.svg",
            swagger_ui_parameters={"validatorUrl": None},
        )

    @app.get("/docs.json", include_in_schema=False)
    async def docs_document() -> Response:
        return JSONResponse({**app.openapi(), "servers": [{"url": "./"}]})
