from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import ConfigDict

from app.api.answers import EventPage, Merged
from app.api.parameters import Paging, PathId, TheService, paged
from app.api.problems import documented
from app.domain.fields import Id, Shape
from app.store import events, rewrites

router = APIRouter(tags=["Users"])


class Guest(Shape):
    model_config = ConfigDict(json_schema_extra={"examples": [{"from_user_id": "guest-81f3"}]})

    from_user_id: Id


class OneItem(Shape):
    item_id: Id
    """The item whose events are taken back."""


@router.get("/v1/users/{user_id}/events", response_model=EventPage)
def list_events(user_id: PathId, query: Annotated[Paging, Query()], service: TheService) -> Response:
    """A user's events, the last stored first."""
    with service.database.read() as connection:
        return paged("events", *events.page_of_user(connection, user_id, query.position, query.limit))


@router.delete("/v1/users/{user_id}/events", status_code=204)
def take_back(user_id: PathId, query: Annotated[OneItem, Query()], service: TheService) -> None:
    """Takes back a user's events on one item."""
    service.mirror.write(partial(rewrites.take_back, user_id=user_id, item_id=query.item_id))


@router.delete("/v1/users/{user_id}", status_code=204)
def erase_user(user_id: PathId, service: TheService) -> None:
    """Erases a user: from every answer at once, and from the data folder's files within minutes."""
    service.mirror.write(partial(rewrites.erase, user_id=user_id))


@router.post("/v1/users/{user_id}/merge", responses=documented(413))
def merge_guest(user_id: PathId, body: Guest, service: TheService) -> Merged:
    """Moves a guest's events to this user. Safe to repeat."""
    return Merged(
        moved=service.mirror.write(partial(rewrites.merge, guest_id=body.from_user_id, user_id=user_id))
    )
