import random
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from app.domain.errors import InvalidError
from app.store.head import read_head
from app.transfer import event_plan
from app.transfer.rejects import RejectsFile
from tests.support.server import eventually

only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def log(size, seed=0, users=300):
    """With many repeated lines."""
    chance = random.Random(seed)
    return [
        (
            f"u{chance.randrange(users)}",
            f"i{chance.randrange(3)}",
            chance.choice(["view", "buy"]),
            chance.randrange(3),
        )
        for _ in range(size)
    ]


def held(store):
    return Counter(
        (*row[:3], row[3] // 10**6) for row in store.events("user_id", "item_id", "type", "timestamp")
    )


def counts(report):
    return report.stored, report.duplicates, report.replaced


LOG = "user,item,type,time"


def test_overlapping_files_count_each_occurrence_once(store):
    expected = Counter()
    for seed in (0, 0, 1, 2):
        rows = log(3000, seed)
        new = (Counter(rows) - expected).total()
        assert counts(store.import_events(table(LOG, rows))) == (new, 3000 - new, 0)
        expected |= Counter(rows)
        assert held(store) == expected


def test_events_posted_over_http_are_matched_and_the_rest_are_served(api, store):
    api.act("ann", "mug", "cup", type="Purchase", timestamp="2024-01-31T14:05:00.25Z")
    rows = [("ann", item, "2024-01-31 15:05:00.250+01:00") for item in ("mug", "mug", "pot")]
    assert counts(store.import_events(table("user,item,time", rows), type="purchase")) == (2, 1, 0)
    assert store.events("item_id") == [("mug",), ("cup",), ("mug",), ("pot",)]


def test_an_event_id_counts_once_and_hides_no_other_event(store):
    header = "user,item,time,event_id"
    store.import_events(table(header, [("u", "i", 5, "a"), ("u", "i", 6, "c")]))
    rows = [
        ("u", "i", 5, "b"),
        ("u", "i", 5, "a"),
        ("u", "i", 7, "b"),
        ("u", "i", 9, "c"),
        ("u", "j", 5, "a"),
    ]
    assert counts(store.import_events(table(header, rows))) == (2, 3, 0)
    assert store.events("item_id", "event_id") == [("i", "a"), ("i", "c"), ("i", "b"), ("j", "a")]


@only_sqlite
def test_two_event_ids_are_two_events_even_at_one_instant(store):
    def added(*ids):
        rows = [("u", "i", "2024-01-31", name) for name in ids]
        return store.import_events(table("user,item,date,event_id", rows)).stored

    assert [added("a"), added("b"), added("", ""), added("", "", "")] == [1, 1, 0, 1]
    assert [added("c"), added("c", "d", "", "")] == [0, 1]
    assert store.events("event_id") == [("a",), ("b",), (None,), ("d",)]


def test_rows_with_no_time_replace_that_pairs_earlier_ones(api, store):
    header = "user,item,plays"
    api.act("u", "a")
    first = table(header, [("u", "a", 1), ("u", "a", 2), ("u", "b", 3), ("u", "c", 4), ("v", "a", 5)])
    assert counts(store.import_events(first)) == (5, 0, 0)
    with store.database.read() as connection:
        before = read_head(connection)
    assert counts(store.import_events(first)) == (0, 5, 0)
    with store.database.read() as connection:
        assert read_head(connection) == before
    assert counts(store.import_events(table(header, [("u", "a", 9), ("u", "b", 3)]))) == (1, 1, 2)
    assert store.events("item_id", "quantity") == [("a", 1), ("b", 3), ("c", 4), ("a", 9), ("a", 5)]
    api.service.mirror.catch_up()
    site = api.service.mirror.site
    assert site.activity.log.sizes[site.users.find("u")] == 4


@only_sqlite
def test_the_last_of_a_pairs_ratings_with_no_time_stays_last(store):
    for ratings in ([3, 5], [2, 5], [5, 2], [5]):
        store.import_events(table("user,item,rating", [("u", "i", rating) for rating in ratings]))
        assert store.events("rating") == [(rating,) for rating in ratings]


@only_sqlite
def test_a_time_slightly_ahead_counts_as_now_and_still_once(store, monkeypatch):
    soon = datetime.now(UTC) + timedelta(hours=5)
    content = table("user,item,time", [("u", "i", soon)] * 2)
    assert counts(store.import_events(content)) == (2, 0, 0)
    assert store.latest_time() < timedelta(0)
    assert counts(store.import_events(content)) == (0, 2, 0)
    monkeypatch.setattr(event_plan, "now", lambda: int(soon.timestamp() + 60) * 10**6)
    assert counts(store.import_events(content)) == (0, 2, 0)


@only_sqlite
def test_strict_dry_and_doubtful_imports_store_nothing(store):
    content = table(LOG, [*log(50), ("", "i", "view", 1)])
    with pytest.raises(InvalidError, match=r"1 of 51 rows .* user_id: is empty \(1, first on line 52\)"):
        store.import_events(content, strict=True)
    with pytest.raises(InvalidError, match="--date-order"):
        store.import_events(content + "u,i,view,05-10-2020\n")
    with pytest.raises(InvalidError, match="1 of 1 rows"):
        store.import_events(f"{LOG}\nu,i,view,soon\n")
    report = store.import_events(content, dry_run=True)
    assert (report.rows, report.rejected, report.stored) == (51, 1, 0)
    assert [row["user_id"] for row in report.sample] == [row[0] for row in log(5)]
    assert store.import_events(LOG).rows == 0
    with store.database.read() as connection:
        assert read_head(connection)[:2] == (0, 0)


def test_two_imports_of_one_file_at_once_store_it_once(store):
    rows, interruptions = log(9000), []

    def interrupt(step, done, share):
        if step == "Storing" and not interruptions:
            interruptions.append(store.import_events(table(LOG, rows[:6000])))

    report = store.import_events(table(LOG, rows), interrupt)
    assert held(store) == Counter(rows)
    assert 0 < interruptions[0].stored == 9000 - report.stored


def test_a_mended_file_of_rejects_can_be_imported(files, tmp_path):
    files.events("user,item,quantity\n17850.0,=a,x\n17851.0,-b,-1.5e0x\n")
    for name in ("r.csv", "r-2.csv"):
        aside = RejectsFile(tmp_path / "r.csv")
        aside(["user", "item", "quantity"], files.rejects[:1])
        aside([], files.rejects[1:])
        aside.close()
        assert aside.path.name == name
    text = aside.path.read_text()
    assert text.splitlines()[1] == "2,quantity: is not a number,17850.0,'=a,x"
    mended = text.replace("'-1.5e0x", "-1").replace(",x", ",2")
    assert files.events(mended, "user_id, item_id, quantity") == [("17850", "=a", 2), ("17851", "-b", -1)]


def test_a_killed_import_is_completed_and_a_server_takes_events_throughout(
    site, server, store, files, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(files.folder))  # A killed import leaves its scratch folder.
    rows = log(100_000, users=20_000)
    path = files.save(table(LOG, rows))

    def stored():
        with store.database.read() as connection:
            return read_head(connection).events

    killed = site.start("import", "events", str(path))
    eventually(stored)
    killed.stop(signal.SIGKILL)
    before = stored()
    assert before < len(rows)

    posted = []
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(site.json, "import", "events", path)
        eventually(lambda: stored() > before or second.done())
        while not second.done():
            server.post("/v1/events", {"user_id": "live", "item_id": "i0", "timestamp": 9})
            posted.append(stored() - len(posted) - 1)
    assert second.result()["stored"] == len(rows) - before
    assert any(before < imported < len(rows) for imported in posted), "no event got in between the batches"
    assert held(store) == Counter(rows) + Counter({("live", "i0", "view", 9): len(posted)})
    eventually(lambda: server.get("/v1/admin/stats")["events"] == len(rows) + len(posted))
