"""What every route of the dashboard passes: the guard, errors as pages, and the protective headers."""

from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute

from app.api.problems import FORESEEN, status_and_detail
from app.dashboard import access
from app.dashboard.rendering import HOME, link, render

_Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

Form = Annotated[dict[str, str], Depends(access.read_form)]


class _Open(APIRoute):
    async def answer(self, request: Request, handler: _Handler) -> Response:
        return await handler(request)

    def get_route_handler(self) -> _Handler:
        handler = super().get_route_handler()

        async def as_page(request: Request) -> Response:
            try:
                response = await self.answer(request, handler)
            except FORESEEN as error:
                status, detail = status_and_detail(error)
                response = render(request, "problem", status, title=HTTPStatus(status).phrase, detail=detail)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return as_page


class _Guarded(_Open):
    async def answer(self, request: Request, handler: _Handler) -> Response:
        credential = await run_in_threadpool(access.credential, request)
        if credential is None:
            query = request.scope["query_string"].decode("latin-1")
            here = f"{request.scope['path']}?{query}".removesuffix("?")
            return go_to(link("/sign-in", then=here if request.method == "GET" and here != HOME else None))
        request.state.form_token = access.form_token(credential)
        if request.method != "GET":
            await access.check_form(request)
        return await handler(request)


def guarded() -> APIRouter:
    """Its routes answer the admin alone, and take only forms that came from our own pages."""
    return APIRouter(prefix=HOME, route_class=_Guarded)


def open_to_all() -> APIRouter:
    return APIRouter(prefix=HOME, route_class=_Open)


def go_to(address: str) -> Response:
    return RedirectResponse(address, 303)
