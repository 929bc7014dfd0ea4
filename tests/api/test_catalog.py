import time

import pytest

from app.domain.items import ItemFields
from app.store import catalog
from tests.support.server import eventually
from tests.support.shop import GROUPS, items_of


@pytest.fixture
def stocked(shop):
    entries = [
        {"item_id": item, "title": f"{group} no. {number}", "categories": [group]}
        | {"attributes": {"price": number, "brand": "odd" if number % 2 else "even", "sale": number == 3}}
        for group in GROUPS
        for number, item in enumerate(items_of(group))
    ]
    assert shop.ok("POST", "/v1/items", entries) == {"accepted": 30}
    shop.act("u", "tea-0")
    return shop


def every_list(api, **options):
    asks = [{"user_id": "u"}, {"history": ["tea-0"]}, {"similar_to": "tea-0"}, {"exclude": ["tea-0"]}]
    return [api.ask(**ask, **options) for ask in asks]


def test_an_entry_is_put_patched_and_deleted(api):
    entry = {"title": "Müg", "categories": ["a"], "attributes": {"price": 5, "tags": ["x", 1], "gone": None}}
    put = api.ok("PUT", "/v1/items/a%2Fb", entry | {"available_until": "2099-01-01T01:00:00+01:00"})
    assert put == api.ok("GET", "/v1/items/a%2Fb")
    assert put == entry | {
        "item_id": "a/b",
        "attributes": {"price": 5, "tags": ["x", 1]},
        "available": True,
        "available_until": "2099-01-01T00:00:00Z",
    }
    patched = api.ok("PATCH", "/v1/items/a%2Fb", {"attributes": {"tags": None, "new": True}, "title": None})
    assert patched == put | {"title": None, "attributes": {"price": 5, "new": True}}
    assert api.ok("GET", "/v1/trending", details=True)["items"][0]["details"] == patched
    api.ok("DELETE", "/v1/items/a%2Fb")
    api.refusal(404, "GET", "/v1/items/a%2Fb")
    assert "PUT" in api.refusal(404, "PATCH", "/v1/items/a%2Fb", {"available": True})
    assert "item_id" in api.refusal(422, "PUT", "/v1/items/a", {"item_id": "b"})


def test_edits_that_share_a_commit_follow_each_other_and_fail_alone(api):
    api.ok("POST", "/v1/items", [{"item_id": n, "attributes": {f"name-{n}": 1}} for n in range(998)])
    edits = [
        ("new", {"title": "Mug", "attributes": {"price": 1}}, True),
        ("unknown", {"title": "Lost"}, False),
        ("new", {"attributes": {"stock": 2}}, False),
        ("new", {"title": "Lost", "attributes": {"one too many": 3}}, False),
        ("0", {"title": "Bare"}, True),
    ]
    outcomes = api.service.mirror.write(
        catalog.edit, [catalog.Edit(name, ItemFields(**fields), replaces) for name, fields, replaces in edits]
    )
    assert [type(one).__name__ for one in outcomes] == [
        "dict",
        "NotFoundError",
        "dict",
        "InvalidError",
        "dict",
    ]
    assert api.ok("GET", "/v1/items/new") == outcomes[2]
    assert (outcomes[2]["title"], outcomes[2]["attributes"]) == ("Mug", {"price": 1, "stock": 2})
    assert api.ok("GET", "/v1/items/0")["attributes"] == {}
    api.refusal(404, "GET", "/v1/items/unknown")


def test_pages_and_search(api):
    titles = ["Blue MUG", "Straße", "100% wool", "blue_hat", "mug, blue"]
    api.ok("POST", "/v1/items", [{"item_id": place, "title": title} for place, title in enumerate(titles)])
    assert [api.ids("/v1/items", search=words) for words in ("mug BLUE", "STRASSE", "%", "_", "'")] == [
        ["0", "4"], ["1"], ["2"], ["3"], [],
    ]  # fmt: skip
    first = api.ok("GET", "/v1/items", limit=3)
    assert api.ids("/v1/items", cursor=first["next_cursor"]) == ["3", "4"]
    assert api.ids("/v1/items", cursor="9" * 18) == []


def test_limits(api):
    too_much = {
        "title": {"title": "x" * 1001},
        "categories": {"categories": list(range(101))},
        "attributes:": {"attributes": {"text": "x" * 16_384}},
        "attributes.deep": {"attributes": {"deep": {"er": 1}}},
        "attributes.huge": {"attributes": {"huge": 2**64}},
        "attributes.nul": {"attributes": {"nul": "\x00"}},
    }
    for field, entry in too_much.items():
        assert api.refusal(422, "PUT", "/v1/items/a", entry).startswith(field)
    names = [{"item_id": n, "attributes": {f"name-{n}": 1}} for n in range(1001)]
    assert "1000 different names" in api.refusal(422, "POST", "/v1/items", names)
    assert api.ids("/v1/items") == []


def test_every_list_follows_a_change_at_once_and_is_refilled(stocked):
    changes = [
        ("PATCH", {"available": False}),
        ("PATCH", {"available_until": "2001-01-01T00:00:00Z"}),
        ("PATCH", {"categories": ["elsewhere"]}),
        ("DELETE", None),
    ]
    for number, (method, body) in enumerate(changes, 1):
        assert all(f"tea-{number}" in found for found in every_list(stocked, category=["tea"], n=20))
        stocked.ok(method, f"/v1/items/tea-{number}", body)
        for found in every_list(stocked, category=["tea"], n=14 - number):
            assert set(found) == set(items_of("tea")[number + 1 :])


def test_an_item_expires_by_itself(stocked):
    stocked.ok("PATCH", "/v1/items/tea-1", {"available_until": time.time() + 0.3})
    eventually(lambda: "tea-1" not in stocked.top("u", n=100))


def test_a_deleted_item_stays_out_until_it_is_put(shop, start_api):
    shop.ok("DELETE", "/v1/items/tea-1")
    shop.act("other", "tea-1")
    assert "tea-1" not in start_api().top("u", n=100)
    shop.ok("PUT", "/v1/items/tea-1", {})
    assert "tea-1" in shop.top("u", n=100)


def test_catalog_only(shop, start_api):
    shop.ok("PUT", "/v1/items/tea-1", {})
    strict = start_api(catalog_only=True)
    assert strict.top("u") == strict.ask(candidates=["tea-1", "tea-2", "unknown"]) == ["tea-1"]


def test_a_rare_match_still_fills_the_list(shop):
    shop.ok("POST", "/v1/items", [{"item_id": n, "attributes": {"rare": n % 1000 == 0}} for n in range(5000)])
    shop.act("u", "tea-0")
    for found in every_list(shop, filter={"rare": True}, n=5):
        assert set(found) == {"0", "1000", "2000", "3000", "4000"}


def test_a_filter_that_cannot_match_says_why(stocked, start_api):
    wrong = [
        ({"prise": {"lt": 5}}, "filter.prise: no item has ever had"),
        ({"price": {"lt": "5"}}, "filter.price: its values are of type number"),
        ({"price": {"eq": True}}, "filter.price: its values are of type number"),
        ({"brand": {"in": ["odd", 3]}}, "filter.brand: its values are of type text"),
        ({"sale": {"gt": True}}, "filter.sale: booleans have no order"),
        ({"price": {"below": 5}}, "filter.price.below"),
        ({"price": {}}, "filter.price: needs at least one"),
        ({"price": {"eq": {"eq": 1}}}, "filter.price.eq"),
    ]
    for conditions, message in wrong:
        assert stocked.refusal(422, "POST", "/v1/recommendations", {"filter": conditions}).startswith(message)
    boost = {"boost": [{"filter": {"prise": 1}, "factor": 2}]}
    assert stocked.refusal(422, "POST", "/v1/recommendations", boost).startswith("boost[0].filter.prise")
    stocked.ok("PATCH", "/v1/items/tea-1", {"attributes": {"brief": 1}})
    stocked.ok("PATCH", "/v1/items/tea-1", {"attributes": {"brief": None}})
    assert start_api().ask(filter={"brief": 1}) == []


def test_a_boost_raises_items_in_every_list(stocked):
    boost = [{"filter": {"price": 7}, "factor": 100}]
    for plain, boosted in zip(every_list(stocked, n=50), every_list(stocked, n=50, boost=boost), strict=True):
        assert boosted.index("tea-7") <= min(1, plain.index("tea-7"))
        assert boosted.index("tool-7") <= plain.index("tool-7") + 1
        assert set(boosted) == set(plain)


def test_a_boost_can_bring_in_a_new_arrival(stocked):
    stocked.ok("PUT", "/v1/items/arrival", {"attributes": {"new": True}})
    boost = [{"filter": {"new": True}, "factor": 1000}]
    assert stocked.ask(boost=boost)[0] == "arrival"
    assert stocked.ask(user_id="u", boost=boost, candidates=["tea-1", "tea-2", "arrival"])[0] == "arrival"


def test_diversity_mixes_the_groups_and_pages_cleanly(stocked):
    assert {item[:3] for item in stocked.top("u", n=4)} == {"tea"}
    mixed = stocked.top("u", n=8, diversity=0.8)
    assert {item[:3] for item in mixed[:4]} == {"tea", "too"}
    assert mixed[0] == stocked.top("u")[0]
    assert mixed[4:] == stocked.top("u", n=4, offset=4, diversity=0.8)


def test_a_new_item_is_found_by_its_content(stocked):
    stocked.ok(
        "PUT", "/v1/items/new", {"title": "tea no. 15", "categories": ["tea"], "attributes": {"brand": "odd"}}
    )
    rows = stocked.ok("GET", "/v1/items/new/similar", n=15)["items"]
    assert {(row["item_id"], row["source"]) for row in rows} == {
        (item, "content") for item in items_of("tea")
    }
    rows = stocked.ok("GET", "/v1/items/tea-1/similar", n=15)["items"]
    assert [row["source"] for row in rows if row["item_id"] == "new"] == ["content"]
    assert [row["source"] for row in rows[:3]] == ["similar"] * 3
    assert "new" not in stocked.ids("/v1/items/tool-1/similar")


def test_a_shared_supplier_alone_wins_a_new_item_no_place(shop):
    titled = [{"item_id": item, "title": f"Green {item}"} for item in items_of("tea")[:3]]
    titled[0]["attributes"] = {"supplier": "Acme"}
    stranger = {"item_id": "new", "title": "Ribbons", "attributes": {"supplier": "Acme"}}
    shop.ok("POST", "/v1/items", [*titled, stranger])
    assert "new" not in shop.ids("/v1/items/tea-0/similar")
    shop.ok("PATCH", "/v1/items/new", {"title": "Green tea"})
    assert "new" in shop.ids("/v1/items/tea-0/similar")
