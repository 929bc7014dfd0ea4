"""Random calls of each kind."""

from collections.abc import Callable
from random import randrange
from typing import Any

from benchmarks.load import Call
from benchmarks.sites import CATEGORIES, Ids, entry

BATCH = 1000


def top_ten(ids: Ids, query: str = "") -> Call:
    return Call("GET", f"/v1/users/{ids.user()}/recommendations{query}")


def in_category(ids: Ids) -> Call:
    return top_ten(ids, f"?category=c{randrange(CATEGORIES)}")


def with_rules(ids: Ids, **rules: Any) -> Call:
    return Call("POST", "/v1/recommendations", {"user_id": ids.user(), **rules})


def filtered(ids: Ids) -> Call:
    conditions = {"price": {"lte": 20 + randrange(80)}, "stock": {"gt": 0}, "brand": {"ne": "b7"}}
    return with_rules(ids, filter=conditions)


def similar_items(ids: Ids) -> Call:
    return Call("GET", f"/v1/items/{ids.item()}/similar")


def one_event(ids: Ids) -> Call:
    return Call("POST", "/v1/events", _pair(ids))


def restock(ids: Ids) -> Call:
    return Call("PATCH", f"/v1/items/{ids.item()}", {"attributes": {"stock": randrange(7)}})


def _pair(ids: Ids) -> dict[str, str]:
    return {"user_id": ids.user(), "item_id": ids.item()}


def _for_one_user(ids: Ids) -> Call:
    user = {"user_id": ids.user()}
    return Call("POST", "/v1/predictions", {"pairs": [user | {"item_id": ids.item()} for _ in range(BATCH)]})


#: Those whose cost depends on the model.
SCORING: dict[str, Callable[[Ids], Call]] = {
    "Top-10": top_ten,
    "In a category": in_category,
    "With a boost": lambda ids: with_rules(ids, boost=[{"filter": {"brand": "b7"}, "factor": 1.5}]),
    "With diversity": lambda ids: top_ten(ids, "?diversity=0.3"),
    "For a guest's five items": lambda ids: Call(
        "POST", "/v1/recommendations", {"history": [ids.item() for _ in range(5)]}
    ),
    "Similar items": similar_items,
    "Similar users": lambda ids: Call("GET", f"/v1/users/{ids.user()}/similar"),
    "One prediction": lambda ids: Call("GET", f"/v1/users/{ids.user()}/predictions/{ids.item()}"),
    "1,000 predictions for one user": _for_one_user,
    "1,000 predictions for any users": lambda ids: Call(
        "POST", "/v1/predictions", {"pairs": [_pair(ids) for _ in range(BATCH)]}
    ),
    "Top-10, explained": lambda ids: top_ten(ids, "?explain=true"),
    "One item's explanation": lambda ids: Call("GET", f"/v1/users/{ids.user()}/explanations/{ids.item()}"),
}

STORING: dict[str, Callable[[Ids], Call]] = {
    "Trending": lambda ids: Call("GET", "/v1/trending"),
    "An item's entry": lambda ids: Call("GET", f"/v1/items/{ids.item()}"),
    "A user's events": lambda ids: Call("GET", f"/v1/users/{ids.user()}/events"),
    "A stock update": restock,
    "1,000 catalog entries": lambda ids: Call(
        "POST", "/v1/items", [entry(ids, randrange(ids.n_items)) for _ in range(BATCH)]
    ),
    "One event": one_event,
    "1,000 events": lambda ids: Call("POST", "/v1/events", [_pair(ids) for _ in range(BATCH)]),
}
