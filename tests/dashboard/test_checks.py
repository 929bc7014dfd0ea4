import pytest

from app.dashboard.checks import findings
from app.store.database import now
from tests.support.pages import page

ITEMS = [f"item-{number}" for number in range(10)]


def populate(api, users=60, each=2, **fields):
    pairs = ((user, ITEMS[(user + step) % 10]) for user in range(users) for step in range(each))
    api.events(*({"user_id": f"u{user}", "item_id": item, **fields} for user, item in pairs))


def list_items(api, ids):
    api.ok("POST", "/v1/items", [{"item_id": name} for name in ids])


def raised(api):
    return {found.title: found for found in findings(api.service.mirror.site, now()) if found.level != "fine"}


@pytest.fixture
def healthy(api):
    populate(api)
    list_items(api, ITEMS)
    return api


def test_a_healthy_site_raises_nothing(healthy):
    assert raised(healthy) == {}
    assert "Data looks healthy" in page(healthy)


@pytest.mark.parametrize(("once", "twice"), [(0, 10), (400, 60)])
def test_too_few_users_with_two_events(api, once, twice):
    list_items(api, ITEMS)
    populate(api, twice)
    api.events(*({"user_id": f"guest{number}", "item_id": ITEMS[0]} for number in range(once)))
    assert f"{twice} of {once + twice}" in raised(api)["Too few users have two events"].detail


def test_catalog_items_without_events(healthy):
    list_items(healthy, ["new"])
    healthy.ok("PUT", "/v1/items/withdrawn", {"available": False})
    (finding,) = raised(healthy).values()
    assert (finding.level, finding.item_ids) == ("note", ["new"])
    list_items(healthy, [f"ITEM-{number}" for number in range(10)])
    assert raised(healthy)["Catalog items without events"].level == "warning"


def test_events_on_items_missing_from_the_catalog(healthy):
    healthy.act("u1", "stray")
    assert raised(healthy)["Events on items missing from the catalog"].item_ids == ["stray"]
    healthy.ok("DELETE", "/v1/items/stray")
    assert raised(healthy) == {}


def test_one_user_dominates(healthy):
    healthy.act("crawler", *ITEMS * 3)
    assert raised(healthy)["One user dominates"].user_id == "crawler"
    assert "30 events, 20% of all" in page(healthy, "/health")
    assert "1 data warning" in page(healthy)


def test_event_types_with_no_weight(healthy, start_api):
    healthy.act("u1", ITEMS[0], type="Subscribe")
    assert "subscribe (1 event)" in raised(healthy)["Event types with no weight"].detail
    assert raised(start_api(event_weights={"subscribe": 5})) == {}
    healthy.ok("DELETE", "/v1/users/u1")
    assert raised(healthy) == {}


def test_no_recent_events(api):
    list_items(api, ITEMS)
    populate(api, timestamp=now() // 10**6 - 3 * 86_400 - 60)
    assert "3 days ago" in raised(api)["No recent events"].detail


def test_a_missing_catalog_matters_only_where_it_is_required(api, start_api):
    populate(api)
    assert raised(api)["There is no catalog"].level == "note"
    assert raised(start_api(catalog_only=True))["There is no catalog"].level == "warning"


def test_every_finding_has_a_remedy(api):
    api.act("ann", "stray", type="odd", timestamp=1_700_000_000)
    list_items(api, ["idle"])
    assert len(found := raised(api)) == 5
    assert all(finding.remedy in page(api, "/health") for finding in found.values())
