import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import quote

import pytest

EVENT = {"user_id": "u", "item_id": "i"}


def stored(api, user="u"):
    return api.ok("GET", f"/v1/users/{quote(user, safe='')}/events")["events"]


def test_one_event_or_a_batch(api):
    assert api.ok("POST", "/v1/events", EVENT) == {"accepted": 1, "duplicates": 0}
    assert api.events() == {"accepted": 0, "duplicates": 0}
    answer = api.events(
        EVENT | {"type": " Purchase", "quantity": 2}, EVENT | {"rating": 4}, EVENT | {"type": "Zap"}
    )
    assert answer == {"accepted": 3, "duplicates": 0, "unweighted_types": ["zap"]}
    assert [(event["type"], event["rating"], event["quantity"]) for event in stored(api)] == [
        ("zap", None, 1),
        ("rating", 4, 1),
        ("purchase", None, 2),
        ("view", None, 1),
    ]


def test_an_event_id_counts_once_for_a_user_item_and_type(api):
    line = EVENT | {"event_id": "order-1", "type": "purchase"}
    others = [line | {"item_id": "j"}, line | {"user_id": "v"}, line | {"type": "refund"}]
    assert api.events(line, line, *others) == {"accepted": 4, "duplicates": 1}
    assert api.events(line, *others) == {"accepted": 0, "duplicates": 4}
    assert api.ok("GET", "/v1/admin/stats")["events"] == 4


def test_concurrent_retries_are_stored_once(start_api):
    replicas = [start_api(), start_api()]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda n: replicas[n % 2].act("u", "i", event_id=n // 8), range(80)))
    assert sum(answer["accepted"] for answer in answers) == len(stored(replicas[0])) == 10


def test_ids_are_opaque(api):
    names = [
        "007",
        "7",
        "a/b",
        "50%",
        "é",
        "e\u0301",
        "a b",
        "a+b",
        "%2F",
        "?#",
        "NA",
        "1e3",
        "😀" * 255,
        " x ",
    ]
    api.events(*({"user_id": name, "item_id": name} for name in names), {"user_id": 7, "item_id": 7})
    for name in names:
        assert {event["item_id"] for event in stored(api, name)} == {name}
        assert set(api.top(quote(name, safe=""), n=100)) == set(names) - {name}
    assert len(stored(api, "7")) == 2


def test_every_spelling_of_a_time(api):
    spellings = [
        "2024-03-01T12:00:00Z",
        "2024-03-01T13:00:00+01:00",
        "2024-03-01T12:00:00",
        1709294400,
        1709294400000,
    ]
    api.events(*(EVENT | {"timestamp": spelling} for spelling in spellings))
    assert {event["timestamp"] for event in stored(api)} == {"2024-03-01T12:00:00Z"}


def test_a_time_slightly_ahead_counts_as_now(api):
    api.events(EVENT | {"timestamp": time.time() + 3600})
    assert datetime.fromisoformat(stored(api)[0]["timestamp"]) <= datetime.now(UTC)


def test_a_bad_event_names_its_field_and_nothing_is_stored(api):
    wrong = {
        "user_id": [None, "", "x" * 256, "a\nb", "a\x00", ".", "..", 1.5, True, ["u"]],
        "type": ["", 3, "x" * 65],
        "rating": ["high", True, 1e300],
        "quantity": ["2", -1e300],
        "timestamp": ["yesterday", time.time() + 2 * 86400, True, 1e30, "0001-01-01T00:00:00+14:00"],
        "colour": ["red"],
    }
    for field, values in wrong.items():
        for value in values:
            assert api.refusal(422, "POST", "/v1/events", [EVENT, EVENT | {field: value}]).startswith(
                f"[1].{field}: "
            )
    assert "item_id" in api.refusal(422, "POST", "/v1/events", {"user_id": "u"})
    assert "rating" in api.refusal(422, "POST", "/v1/events", EVENT | {"type": "rating"})
    assert "10000" in api.refusal(422, "POST", "/v1/events", [EVENT] * 10_001)
    assert api.ok("GET", "/v1/admin/stats")["events"] == 0


def test_the_largest_batch(api):
    events = [{"user_id": number, "item_id": number, "event_id": number} for number in range(10_000)]
    assert api.events(*events)["accepted"] == api.events(*events)["duplicates"] == 10_000


def test_a_declared_scale_refuses_what_lies_outside(start_api):
    api = start_api(rating_scale="1,5")
    assert "[1].rating" in api.refusal(
        422, "POST", "/v1/events", [EVENT | {"rating": 5}, EVENT | {"rating": 6}]
    )
    assert stored(api) == []


def test_pages_of_a_users_events(api):
    api.act("u", *range(25))
    seen, cursor = [], {}
    for _ in range(3):
        page = api.ok("GET", "/v1/users/u/events", limit=10, **cursor)
        seen += [event["item_id"] for event in page["events"]]
        cursor = {"cursor": page["next_cursor"]}
    assert (seen, page["next_cursor"]) == ([str(number) for number in range(24, -1, -1)], None)


@pytest.mark.parametrize("path", ["/v1/events", "/v1/users/u/merge", "/v1/items", "/v1/admin/retrain"])
def test_bodies_that_are_not_what_they_should_be(api, path):
    bodies = [b"{", b"\xff\xfe", b"[" * 100_000, b"3", b'{"user_id": "u", "item_id": "i", "rating": NaN}']
    bodies += [b'{"from_user_id": "\\ud800", "\\ud800": 1}', b'{"user_id": %s}' % (b"9" * 5000)]
    for body in bodies:
        response = api.post(path, content=body)
        assert response.status_code in (400, 422), body[:30]
        assert response.headers["content-type"] == "application/problem+json"
    assert "16 MiB" in api.refusal(413, "POST", path, content=b" " * (2**24 + 1))
    assert "16 MiB" in api.refusal(413, "POST", path, content=iter([b" " * 2**20] * 17))
