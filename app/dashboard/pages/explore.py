import numpy as np
from fastapi import Request, Response

from app.api.parameters import TheService
from app.dashboard.cards import Cards
from app.dashboard.rendering import render
from app.dashboard.routing import guarded
from app.dashboard.search import Words, find_items, find_users
from app.domain.fields import Id
from app.domain.lists import ListRequest
from app.serving import explanations, lists
from app.serving.site import Site
from app.store import events

router = guarded()

_SHOWN = 12
_EVENTS_SHOWN = 25
#: The least and the most events of a user who makes a good example.
_TYPICAL = (8, 80)


@router.get("/explore")
def explore(request: Request, service: TheService, q: Words = "") -> Response:
    site = service.mirror.site
    if q:
        users, items = find_users(service, q, _SHOWN), find_items(service, q, _SHOWN)
    else:
        users = _examples(site)
        items = [row["item_id"] for row in lists.items(site, ListRequest(n=_SHOWN))["items"]]
    sizes = {name: _events_of(site, name) for name in users}
    return render(request, "explore", q=q, users=sizes, items=items, limit=_SHOWN, card=Cards(site))


def _examples(site: Site) -> list[str]:
    """The newest users, those with a history of some length first."""
    sizes = site.activity.log.sizes[: len(site.users)]
    typical = (sizes >= _TYPICAL[0]) & (sizes <= _TYPICAL[1])
    groups = (np.flatnonzero(group)[::-1][:_SHOWN] for group in (typical, (sizes > 0) & ~typical))
    return [site.users[user] for group in groups for user in group.tolist()][:_SHOWN]


def _events_of(site: Site, user_id: str) -> int:
    user = site.users.find(user_id)
    return 0 if user is None else int(site.activity.log.sizes[user])


@router.get("/user")
def show_user(request: Request, service: TheService, id: Id, item: Words = "") -> Response:
    """`item` is an id or some words of a title, whose standing is asked for."""
    site, asked = service.mirror.site, ListRequest(user_id=id, explain=True)
    with service.database.read() as connection:
        history, _ = events.page_of_user(connection, id, None, _EVENTS_SHOWN)
    matches = find_items(service, item, 6) if item and site.items.find(item) is None else []
    return render(
        request,
        "user",
        user_id=id,
        count=_events_of(site, id),
        history=history,
        rows=lists.items(site, asked)["items"],
        item=item,
        standing=explanations.standing(site, asked, next(iter(matches), item)) if item else None,
        others=matches[1:],
        card=Cards(site),
    )


@router.get("/item")
def show_item(request: Request, service: TheService, id: Id) -> Response:
    site = service.mirror.site
    item, servable = site.known_item(id, "id"), site.servable()
    return render(
        request,
        "item",
        item_id=id,
        servable=servable[item],
        deleted=site.catalog.is_deleted(item),
        audience=_audience(site, item),
        rows=lists.items(site, ListRequest(similar_to=id))["items"],
        card=Cards(site),
    )


def _audience(site: Site, item: int) -> int:
    """The item's users at the last training."""
    model = site.recommender.model
    return int(model.support[item]) if model and item < len(model.support) else 0
