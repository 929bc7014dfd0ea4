from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import ConfigDict

from app.api.answers import EventPage, MergeResult
from app.api.parameters import Paging, PathId, TheService, as_json, paged
from app.api.problems import documented
from app.domain.fields import Id, Shape
from app.store import events, rewrites

router = APIRouter(tags=["Users"])


class MergeRequest(Shape):
    model_config = ConfigDict(json_schema_extra={"examples": [{"from_user_id": "guest-81f3"}]})

    from_user_id: Id


class OneItem(Shape):
    item_id: Id
    """The item whose events are taken back."""


@router.get("/v1/users/{user_id}/events", response_model=EventPage)
async def list_events(user_id: PathId, query: Annotated[Paging, Query()], service: TheService) -> Response:
    """A user's events, the last stored first."""
    return paged("events", *await service.read(events.page_of_user, user_id, query.position, query.limit))


@router.delete("/v1/users/{user_id}/events", status_code=204)
async def delete_events(user_id: PathId, query: Annotated[OneItem, Query()], service: TheService) -> Response:
    """Takes back a user's events on one item."""
    await service.write(rewrites.take_back, user_id, query.item_id)
    return Response(status_code=204)


@router.delete("/v1/users/{user_id}", status_code=204)
async def erase_user(user_id: PathId, service: TheService) -> Response:
    """Erases a user: from every answer at once, and from the data folder's files within minutes."""
    await service.write(rewrites.erase, user_id)
    return Response(status_code=204)


@router.post("/v1/users/{user_id}/merge", response_model=MergeResult, responses=documented(413))
async def merge_guest(user_id: PathId, body: MergeRequest, service: TheService) -> Response:
    """Moves a guest's events to this user. Safe to repeat."""
    return as_json({"moved": await service.write(rewrites.merge, body.from_user_id, user_id)})
