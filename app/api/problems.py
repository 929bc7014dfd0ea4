"""Every failure as `application/problem+json` (RFC 9457)."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from app.domain.errors import ConflictError, NextpickError, NotFoundError, UnavailableError, describe

MEDIA_TYPE = "application/problem+json"
_STATUSES = {NotFoundError: 404, ConflictError: 409, UnavailableError: 503}
#: The failures that have an answer of their own. Any other is a fault of ours.
FORESEEN = (NextpickError, HTTPException, RequestValidationError)

_MEANINGS = {
    400: "The body is not JSON; or, in plain text, the request is not HTTP or its URL is over 64 KiB.",
    401: "The key is missing or wrong.",
    403: "The route needs the admin key.",
    404: "There is no such thing.",
    409: "The present state forbids it.",
    413: "The body is too large.",
    422: "A field is wrong; `detail` names it. Nothing was stored.",
    503: "The database is away or the server is overloaded. Retry after `Retry-After` seconds.",
}
_ROUTING = {
    404: "path: there is no such route; /docs lists them. A slash within an id is written %2F.",
    405: "method: this route does not take it; /docs lists those that it does.",
}


class Problem(BaseModel):
    """`detail` names the field and the cause."""

    title: str
    status: int
    detail: str


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    from_uvicorn = {400: {"text/plain": {"schema": {"type": "string"}}}}
    return {
        status: {"description": _MEANINGS[status], "content": content | from_uvicorn.get(status, {})}
        for status in statuses
    }


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    text = detail.encode(errors="replace").decode()  # It may quote a field name that is not valid Unicode.
    body = orjson.dumps({"title": HTTPStatus(status).phrase, "status": status, "detail": text})
    usual = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status, {})
    return Response(body, status, {**usual, **(headers or {})}, MEDIA_TYPE)


def problem_for(error: Exception) -> Response:
    return problem(*status_and_detail(error), error.headers if isinstance(error, HTTPException) else None)


def status_and_detail(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        bare = error.detail == HTTPStatus(error.status_code).phrase
        return error.status_code, _ROUTING.get(error.status_code, error.detail) if bare else error.detail
    if isinstance(error, RequestValidationError):
        faults = [{**fault, "loc": fault["loc"][1:] or fault["loc"]} for fault in error.errors()]
        if faults[0]["type"] == "json_invalid":
            return 400, f"body: Invalid JSON: {faults[0]['ctx']['error']}"
        return 422, describe(faults)
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422), str(error)


async def handle(_: Request, error: Exception) -> Response:
    return problem_for(error)
