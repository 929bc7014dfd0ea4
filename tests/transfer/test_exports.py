import csv
import json
from contextlib import closing
from itertools import cycle

import pytest

from app.domain.errors import InvalidError
from app.serving.mirror import open_site
from app.settings import Settings
from app.store.database import Database
from app.transfer import list_exports
from app.transfer.exports import export_events, export_items

only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
NAMES = [
    "007",
    "7",
    "1e3",
    "NA",
    "=1+1",
    "'=1+1",
    "@a",
    "-5",
    "-a",
    "+1",
    " ",
    " a ",
    'a,"b"',
    "é",
    "'",
    "[1]",
    "#N/A",
    "'null",
]
TITLES = [None, "", " ", "=cmd|' /C calc'!A0", "two\r\nlines", "\tx", "'quoted'", "a|b"]
ATTRIBUTES = {"n": 2**62 + 1, "x": 0.1 + 0.2, "f": 1.0, "code": "007", "yes": True, "all": ["=a", 1], "e": ""}


def fill(api, store):
    api.events(
        *(
            {"user_id": "1.0", "item_id": name, "type": "=Odd", "rating": 1.234, "quantity": -1e-7 / 3}
            | {"timestamp": "1950-01-31T14:05:00.000001Z", "event_id": name, "recommendation_id": name}
            for name in NAMES
        ),
        *[{"user_id": "2.0", "item_id": "a", "timestamp": 1_700_000_000}] * 2,
    )
    store.import_events('{"user": "x", "item": "a"}')
    api.ok("POST", "/v1/users/2.0/merge", {"from_user_id": "x"})
    items = [
        {"item_id": name, "title": title, "categories": [name, "a|b"], "attributes": ATTRIBUTES}
        for name, title in zip(NAMES, cycle(TITLES))
    ]
    api.ok(
        "POST", "/v1/items", [*items, {"item_id": "1.0", "available": False, "available_until": 4e9 + 0.5}]
    )


def test_events_and_items_round_trip_exactly(api, store, store_of, tmp_path):
    fill(api, store)
    for ending in ("csv", "tsv.gz", "jsonl", "json", "PARQUET") if store.database.is_sqlite else ("csv",):
        events, items = tmp_path / f"events.{ending}", tmp_path / f"items.{ending}"
        assert export_events(store.database, events) == len(NAMES) + 3
        assert export_items(store.database, items) == len(NAMES) + 1
        with closing(Database.open(Settings(_env_file=None, data_dir=tmp_path / ending))) as database:
            copy = store_of(database)
            copy.import_events(events, strict=True)
            copy.import_items(items, strict=True)
            assert copy.events() == store.events(), ending
            assert json.dumps(sorted(copy.items().items())) == json.dumps(sorted(store.items().items())), (
                ending
            )
        assert store.import_events(events).stored == store.import_items(items).stored == 0
    for name in ("events.csv", "items.csv"):
        cells = {cell for row in read(tmp_path / name) for cell in row.values()}
        assert {"'=1+1", "NA"} <= cells
        assert all(float(cell) < 0 for cell in cells if cell.startswith(tuple("=+-@\t\r")))


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@only_sqlite
def test_lists_are_those_of_the_api(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(list_exports, "_ROWS_A_BATCH", 200)
    shop.ok("PUT", "/v1/items/tea-1", {"available": False})
    shop.ok("DELETE", "/v1/items/tool-1")
    shop.ok("DELETE", "/v1/users/tea-fan-0")
    shop.act("=new", "tea-2", "=fresh", timestamp=1_700_030_000)
    site, path = open_site(shop.database), tmp_path / "lists.csv"

    def lists(owner, listed):
        found = {}
        for row in read(path):
            assert not row[owner].startswith("=")
            entries = found.setdefault(row[owner].lstrip("'"), [])
            entries.append(
                (row[listed].lstrip("'"), row["source"], pytest.approx(float(row["score"]), abs=1e-4))
            )
            assert int(row["rank"]) == len(entries)
        return found

    def served(route):
        return [(row["item_id"], row["source"], row["score"]) for row in shop.ok("GET", route, n=25)["items"]]

    assert list_exports.export_recommendations(site, path, n=25, threads=2) == len(read(path))
    by_user = lists("user_id", "item_id")
    assert len(by_user) == 60
    assert by_user == {user: served(f"/v1/users/{user}/recommendations") for user in by_user}
    list_exports.export_similar(site, path, n=25)
    by_item = lists("item_id", "similar_item_id")
    assert len(by_item) >= 30
    assert by_item == {item: served(f"/v1/items/{item}/similar") for item in by_item}


@only_sqlite
def test_an_empty_site_and_a_wrong_target(store, tmp_path):
    assert list_exports.export_recommendations(open_site(store.database), tmp_path / "a.csv") == 0
    assert (
        export_items(store.database, tmp_path / "a.csv") == store.import_items(tmp_path / "a.csv").rows == 0
    )
    for name, message in {"a.xlsx": "must be one of", "no/a.csv": "folder that exists"}.items():
        with pytest.raises(InvalidError, match=message):
            export_events(store.database, tmp_path / name)


@only_sqlite
def test_a_failed_export_leaves_the_earlier_file(store, tmp_path):
    def fail(*_):
        raise KeyboardInterrupt

    (path := tmp_path / "a.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        export_items(store.database, path, progress=fail)
    assert path.read_text() == "earlier"
    assert not list(tmp_path.glob(".nextpick-*"))
