import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event

from app.domain.errors import UnavailableError
from app.domain.lists import ListRequest
from app.serving.service import Service
from app.store import results
from tests.support.server import API_KEY, bearer

PATH = "/v1/admin/results"


def list_id(api, user="tea-fan-0"):
    return api.ok("GET", f"/v1/users/{user}/recommendations")["recommendation_id"]


def test_events_are_credited_to_the_model_that_made_the_list(shop):
    first = list_id(shop)
    shop.train()
    second, _ = list_id(shop), list_id(shop)
    shop.act("ann", "tea-1", "tea-2", type="click", recommendation_id=first)
    shop.act("ann", "tea-1", type="purchase", recommendation_id=first)
    shop.act("bob", "tea-3", recommendation_id=second)
    shop.act("bob", "tea-3", type="cart", recommendation_id=second)
    shop.act("bob", "tea-4", type="purchase")

    found = shop.ok("GET", PATH)

    assert found["models"] == [
        {"model": 2, "lists": 2, "clicks": 1, "purchases": 0, "events": {"view": 1, "cart": 1}},
        {"model": 1, "lists": 1, "clicks": 2, "purchases": 1, "events": {"click": 2, "purchase": 1}},
    ]
    assert [found["total"][name] for name in ("lists", "clicks", "purchases")] == [3, 3, 1]
    assert len(found["days"]) == 30


def test_an_event_counts_on_its_own_day(api):
    then = datetime.now(UTC) - timedelta(days=3)
    api.act("ann", "mug", timestamp=then.isoformat(), recommendation_id=list_id(api))

    (day,) = [day for day in api.ok("GET", PATH)["days"] if day["clicks"]]

    assert day["day"] == then.date().isoformat()
    assert day["models"] == [{"model": None, "lists": 0, "clicks": 1, "purchases": 0, "events": {"view": 1}}]
    assert api.ok("GET", PATH, days=2)["total"]["clicks"] == 0


def test_retries_and_foreign_ids_count_nothing(api):
    for _ in range(2):
        api.act("ann", "mug", event_id="e1", recommendation_id="m3-5f0c")
    for foreign in ("banner", "m-1", "m١-1", f"m{10**12}-1"):
        api.act("ann", "mug", recommendation_id=foreign)
    assert api.ok("GET", PATH)["total"]["events"] == {"view": 1}


def test_a_list_request_writes_nothing(database):
    service, statements = Service(database), []
    event.listen(database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    asyncio.run(service.list_items(ListRequest(user_id="ann")))
    assert statements == []
    service.tally.flush()
    assert any("INSERT INTO results" in statement for statement in statements)


def test_replicas_add_up_and_store_their_counts_when_they_stop(api, open_database):
    list_id(api)
    other = Service(open_database())
    with other.running():
        other.tally.count(None)
        other.tally.count(None)
    assert api.ok("GET", PATH)["total"]["lists"] == 3
    assert api.ok("GET", PATH)["total"]["lists"] == 3


def test_counts_outlast_a_database_outage(database, monkeypatch):
    def away():
        raise UnavailableError("away")

    tally = Service(database).tally
    tally.count(4)
    with monkeypatch.context() as outage:
        outage.setattr(database, "write", away)
        with pytest.raises(UnavailableError):
            tally.flush()
    tally.flush()
    with database.read() as connection:
        assert [row[1:] for row in results.since(connection, 0)] == [(4, None, 1)]


def test_it_needs_the_admin_key_and_a_sane_period(api):
    api.refusal(403, "GET", PATH, headers=bearer(API_KEY))
    assert api.refusal(422, "GET", PATH, params={"days": 0}).startswith("days:")
