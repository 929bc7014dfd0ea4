"""The routes, put together."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from app.api import problems, uploads
from app.api.direct import direct_routes
from app.api.gate import Gate, internal_error
from app.api.parameters import refuse_stray_query
from app.api.routes import admin, catalog, events, lists, operations, predictions, users
from app.serving.service import Service

_DIRECT = (events.router, lists.router, predictions.router, catalog.router, users.router)
_KEYED = (*_DIRECT, admin.router, uploads.router, operations.router)
_DESCRIPTION = """Post what users do, and ask for lists. An event changes the very next answer.

Press **Authorize** and enter a key. Both keys are for servers, never for a web page.
An id is any string of 1 to 255 characters, percent-encoded in a path."""

#: The gate checks the key. This tells the description, and so its page, that there is one.
_KEY = HTTPBearer(scheme_name="Key", description="The API key, or the admin key.", auto_error=False)


def create_app(service: Service, pages: Sequence[APIRouter] = ()) -> ASGIApp:
    """`pages` check their own sign-in, and stay out of the description."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with service.running():
            yield

    async def unforeseen(_: Request, __: Exception) -> ASGIApp:
        return internal_error()

    app = FastAPIOffline(
        title="Nextpick",
        version=version("nextpick"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/static",
        redirect_slashes=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={**dict.fromkeys(problems.FORESEEN, problems.handle), Exception: unforeseen},
    )
    app.state.service = service
    app.openapi = partial(_described, app.openapi)  # type: ignore[method-assign]
    for router in _KEYED:
        app.include_router(
            router,
            dependencies=[Depends(_KEY), Depends(refuse_stray_query)],
            responses=problems.documented(400, 401, 422, 503),
        )
    app.include_router(operations.health)
    for router in pages:
        app.include_router(router, include_in_schema=False)
    app.add_route(
        "/", lambda _: RedirectResponse("/dashboard" if pages else "/docs"), include_in_schema=False
    )
    return Gate(app, service, direct_routes(_DIRECT))


def _described(describe: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """FastAPI can't give an answer both a model and another media type, so errors refer to theirs by name."""
    description = describe()
    description["components"]["schemas"]["Problem"] = problems.Problem.model_json_schema()
    return description
