"""A short way to the busiest routes.

FastAPI's routing and dependency solving cost more than a whole recommendation. A route marked `@direct` is
still declared and described by FastAPI, but is called from here, with arguments validated by the same types.
Its parameters are its path's ids, and any of `query`, `body` and `service`.
"""

from collections.abc import Awaitable, Callable, Iterable
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError

from app.api.parameters import NO_QUERY
from app.domain.errors import InvalidError, describe
from app.serving.service import Service

_Endpoint = TypeVar("_Endpoint", bound=Callable[..., Awaitable[Response]])
_marked: set[Callable[..., Any]] = set()

#: A larger body is validated in a thread.
_SMALL_BODY = 32_768


def direct(endpoint: _Endpoint) -> _Endpoint:
    _marked.add(endpoint)
    return endpoint


class DirectRoute:
    def __init__(self, route: APIRoute) -> None:
        self.template, self.match, self._endpoint = route.path, route.path_regex.match, route.endpoint
        hints = get_type_hints(route.endpoint, include_extras=True)
        self._ids = {name: TypeAdapter(hints[name]).validator for name in route.param_convertors}
        self._query = _Query(get_args(hints["query"])[0]) if "query" in hints else None
        self._body = _Body(hints["body"]) if "body" in hints else None

    async def __call__(self, service: Service, ids: dict[str, str], query: bytes, body: bytes) -> Response:
        arguments: dict[str, Any] = {"service": service}
        for name, segment in ids.items():
            arguments[name] = _validated(self._ids[name].validate_python, segment, name)
        if self._query:
            arguments["query"] = self._query(query)
        elif query:
            raise InvalidError(NO_QUERY)
        if self._body:
            small = len(body) <= _SMALL_BODY
            arguments["body"] = self._body(body) if small else await service.off_loop(self._body, body)
        response: Response = await self._endpoint(**arguments)
        return response


class _Query:
    def __init__(self, model: type[BaseModel]) -> None:
        self._validate = model.model_validate
        self._lists = {name for name, field in model.model_fields.items() if "list[" in str(field.annotation)}

    def __call__(self, query: bytes) -> Any:
        try:
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeError:
            raise InvalidError("query: must be percent-encoded UTF-8") from None
        values: dict[str, Any] = {}
        for name, value in pairs:
            if name in self._lists:
                values.setdefault(name, []).append(value)
            else:
                values[name] = value
        return _validated(self._validate, values)


class _Body:
    """Of `One | Many`, the first character says which is meant, so an error names only that one's fields."""

    def __init__(self, hint: Any) -> None:
        bare = get_args(hint)[0] if get_origin(hint) is Annotated else hint
        one, many = get_args(bare) if get_origin(bare) in (Union, UnionType) else (hint, hint)
        self._one, self._many = TypeAdapter(one).validator, TypeAdapter(many).validator

    def __call__(self, body: bytes) -> Any:
        return _validated((self._many if body.lstrip().startswith(b"[") else self._one).validate_json, body)


def _validated(validate: Callable[[Any], Any], value: Any, name: str = "") -> Any:
    try:
        return validate(value)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False, include_context=False)
        if faults[0]["type"] == "json_invalid":
            raise HTTPException(400, describe(faults, "body")) from None
        whole_body = not name and not faults[0]["loc"] and faults[0]["type"] != "value_error"
        raise InvalidError(describe(faults, "body" if whole_body else name)) from None


def direct_routes(routers: Iterable[APIRouter]) -> dict[str, list[DirectRoute]]:
    """By method."""
    found: dict[str, list[DirectRoute]] = {}
    for route in (route for router in routers for route in router.routes):
        if isinstance(route, APIRoute) and route.endpoint in _marked:
            for method in route.methods or ():
                found.setdefault(method, []).append(DirectRoute(route))
    return found
