"""What a generated client, and a caller's typo, meet."""

import pytest

from tests.support import sqlite_only


@sqlite_only
def test_a_generated_client_sends_only_what_it_is_given_and_knows_the_errors(api):
    description = api.ok("GET", "/openapi.json")
    schemas = description["components"]["schemas"]
    for name in ("ItemFields", "Item", "ListRequest", "Event", "Retrain", "Condition"):
        assert not [field for field in schemas[name]["properties"].values() if "default" in field], name
    assert schemas["ListRequest"]["properties"]["n"]["description"].endswith("Default: 10.")
    refusal = description["paths"]["/v1/events"]["post"]["responses"]["422"]["content"]
    assert refusal["application/problem+json"]["schema"] == {"$ref": "#/components/schemas/Problem"}
    assert schemas["Problem"]["required"] == ["title", "status", "detail"]


@sqlite_only
def test_a_version_shows_just_what_is_described(shop):
    described = shop.ok("GET", "/openapi.json")["components"]["schemas"]["Version"]["properties"]
    assert shop.ok("GET", "/v1/admin/models")["models"][0].keys() == described.keys()
    assert "notes" not in described


@sqlite_only
@pytest.mark.parametrize(
    ("method", "path", "body", "field", "hint"),
    [
        ("GET", "/v1/trending?limit=3", None, "limit", "n, offset"),
        ("PATCH", "/v1/items/a", {"price": 3}, "price", "attributes"),
        ("POST", "/v1/events", [{"user_id": 1, "item_id": 1, "time": 5}], "[0].time", "timestamp"),
        ("POST", "/v1/recommendations", {"filter": {"a": {"$lte": 5}}}, "filter.a.$lte", "not_in, lt, lte"),
        (
            "POST",
            "/v1/predictions",
            {"pairs": [{"user_id": 1, "item_id": 1, "n": 1}]},
            "pairs[0].n",
            "user_id",
        ),
        ("GET", "/v1/users/u/recommendations?seen_types=purchse", None, "seen_types", "'purchse'"),
    ],
)
def test_a_typo_is_named_with_what_was_possible(api, method, path, body, field, hint):
    detail = api.request(method, path, json=body).json()["detail"]
    assert detail.startswith(f"{field}: ")
    assert hint in detail


@sqlite_only
def test_a_wrong_route_says_where_to_look(api):
    assert "/docs" in api.refusal(404, "GET", "/v1/user/u")
    assert "/docs" in api.refusal(405, "GET", "/v1/events")
