from typing import Annotated

from fastapi import APIRouter, Body, Response
from pydantic import Field

from app.api.answers import EventsStored
from app.api.parameters import TheService, as_json
from app.api.problems import documented
from app.domain.events import Event
from app.domain.fields import MAX_BATCH

router = APIRouter(tags=["Events"])

_Batch = Annotated[list[Event], Field(max_length=MAX_BATCH)]


@router.post("/v1/events", response_model=EventsStored, responses=documented(413))
async def post_events(body: Annotated[Event | _Batch, Body()], service: TheService) -> Response:
    """One event, or an array of up to 10,000. All are stored or none, durably, before the answer."""
    return as_json(await service.add_events(body if isinstance(body, list) else [body]))
