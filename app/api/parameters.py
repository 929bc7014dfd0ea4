"""What routes take, beside their own models, and how they answer."""

from typing import Annotated, Any
from urllib.parse import unquote

import orjson
from fastapi import Depends, Path, Request, Response
from pydantic import Field, PlainValidator, WithJsonSchema

from app.domain.errors import InvalidError
from app.domain.fields import ID_SCHEMA, Shape, check_id
from app.serving.service import Service

NO_QUERY = "query: this route takes no query parameters"


def _decode_id(segment: str) -> str:
    """Routing sees the path as it was sent, so that an id may hold a slash."""
    try:
        return check_id(unquote(segment.encode("latin-1"), errors="strict"))
    except UnicodeError:
        raise ValueError("must be percent-encoded UTF-8") from None


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def refuse_stray_query(request: Request) -> None:
    """Or `DELETE /v1/users/u?item_id=i`, with `/events` forgotten, would erase the user."""
    if request.scope["query_string"] and not request.scope["route"].dependant.query_params:
        raise InvalidError(NO_QUERY)


PathId = Annotated[
    str, PlainValidator(_decode_id), WithJsonSchema(ID_SCHEMA), Path(description="The id, percent-encoded.")
]
Number = Annotated[int, Path(ge=1, lt=2**31)]
TheService = Annotated[Service, Depends(_service)]


class Paging(Shape):
    cursor: str | None = Field(default=None, pattern=r"^[0-9]{1,18}$")
    """The `next_cursor` of the page before."""
    limit: int = Field(default=100, ge=1, le=1000)
    """The most to return."""

    @property
    def position(self) -> int | None:
        return None if self.cursor is None else int(self.cursor)


def paged(name: str, rows: list[Any], position: int | None) -> Response:
    return as_json({name: rows, "next_cursor": None if position is None else str(position)})


def as_json(value: Any) -> Response:
    """Straight to bytes. A route's response model describes it; the tests hold the two together."""
    return Response(orjson.dumps(value, option=orjson.OPT_UTC_Z), media_type="application/json")
