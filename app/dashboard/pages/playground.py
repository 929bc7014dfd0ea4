from typing import Annotated

from fastapi import Query, Request, Response

from app.api.parameters import TheService
from app.dashboard.cards import Cards
from app.dashboard.rendering import render
from app.dashboard.routing import guarded
from app.dashboard.search import Words, find_items
from app.domain.fields import Id
from app.domain.lists import ListRequest
from app.serving import lists

router = guarded()

_SHOWN = 12
_CLICKS_KEPT = 20


@router.get("/playground")
def playground(
    request: Request, service: TheService, item: Annotated[list[Id] | None, Query()] = None, q: Words = ""
) -> Response:
    """The guest's session is the address itself, so nothing is stored or counted."""
    site, clicked = service.mirror.site, (item or [])[-_CLICKS_KEPT:]
    rows = lists.items(site, ListRequest(history=clicked, n=_SHOWN, explain=True))["items"]
    before = lists.items(site, ListRequest(history=clicked[:-1], n=_SHOWN))["items"]
    return render(
        request,
        "playground",
        clicked=clicked,
        rows=rows,
        before=[row["item_id"] for row in before],
        trained=site.version is not None,
        q=q,
        matches=find_items(service, q, 8) if q else [],
        card=Cards(site),
    )
