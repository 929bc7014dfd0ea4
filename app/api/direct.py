"""A short way to the routes that a web app calls.

FastAPI's routing and dependency solving cost more than a whole recommendation. These routes are still declared
and described by FastAPI, but are called from here, with arguments validated by the same types. A route's
parameters are its path's ids, `service`, and any of `query` and `body`.
"""

from collections.abc import Iterable, Sequence
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError

from app.api.parameters import NO_QUERY
from app.domain.errors import InvalidError, describe
from app.serving.service import Service

#: A larger body is validated in a thread.
_SMALL_BODY = 131_072


class DirectRoute:
    def __init__(self, route: APIRoute) -> None:
        self.template, self.match, self._endpoint = route.path, route.path_regex.match, route.endpoint
        hints = get_type_hints(route.endpoint, include_extras=True)
        self._ids = {name: TypeAdapter(hints[name]) for name in route.param_convertors}
        self._query = _Query(get_args(hints["query"])[0]) if "query" in hints else None
        self._body = _Body(hints["body"]) if "body" in hints else None

    async def __call__(self, service: Service, ids: dict[str, str], query: bytes, body: bytes) -> Response:
        arguments: dict[str, Any] = {"service": service}
        for name, segment in ids.items():
            arguments[name] = _validated(self._ids[name], segment, name)
        if self._query:
            arguments["query"] = self._query(query)
        elif query:
            raise InvalidError(NO_QUERY)
        if self._body:
            arguments["body"] = await service.compute(self._body, body, quick=len(body) <= _SMALL_BODY)
        response: Response = await self._endpoint(**arguments)
        return response


class _Query:
    def __init__(self, model: Any) -> None:
        self._shape = TypeAdapter(model)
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
        return _validated(self._shape, values)


class _Body:
    """Of `One | Many`, the first character says which is meant, so an error names only that one's fields."""

    def __init__(self, hint: Any) -> None:
        bare = get_args(hint)[0] if get_origin(hint) is Annotated else hint
        one, many = get_args(bare) if get_origin(bare) in (Union, UnionType) else (hint, hint)
        self._one, self._many = TypeAdapter(one), TypeAdapter(many)

    def __call__(self, body: bytes) -> Any:
        return _validated(self._many if body.lstrip().startswith(b"[") else self._one, body)


def _validated(shape: TypeAdapter[Any], value: Any, name: str = "") -> Any:
    """Bytes are JSON."""
    try:
        validator = shape.validator
        return validator.validate_json(value) if type(value) is bytes else validator.validate_python(value)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False, include_context=False)
    if faults[0]["type"] == "json_invalid":
        raise HTTPException(400, describe(faults, "body"))
    if stray := next((fault for fault in faults if fault["type"] == "extra_forbidden"), None):
        schema = shape.json_schema()
        known = _fields(schema, stray["loc"][:-1], schema.get("$defs", {}))
        stray["msg"] = f"is not known here; the fields are {', '.join(known)}"
    whole_body = not name and not faults[0]["loc"] and faults[0]["type"] != "value_error"
    raise InvalidError(describe(faults, "body" if whole_body else name))


def _fields(schema: dict[str, Any], path: Sequence[int | str], definitions: dict[str, Any]) -> list[str]:
    """Of the object that a path leads to in a JSON schema."""
    if "$ref" in schema:
        return _fields(definitions[schema["$ref"].rpartition("/")[2]], path, definitions)
    if "anyOf" in schema:
        return [field for option in schema["anyOf"] for field in _fields(option, path, definitions)]
    properties = schema.get("properties", {})
    if not path:
        return list(properties)
    inner = properties.get(path[0]) or schema.get("items") or schema.get("additionalProperties") or {}
    return _fields(inner, path[1:], definitions)


def direct_routes(routers: Iterable[APIRouter]) -> dict[str, list[DirectRoute]]:
    """By method."""
    found: dict[str, list[DirectRoute]] = {}
    for route in (route for router in routers for route in router.routes):
        assert isinstance(route, APIRoute)
        for method in route.methods or ():
            found.setdefault(method, []).append(DirectRoute(route))
    return found
