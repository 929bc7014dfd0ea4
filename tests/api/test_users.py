import shutil

from app.store import jobs, snapshots
from app.training import upkeep
from app.training.schedule import Scheduler
from tests.support.server import eventually

SECRET = "jo.doe@example.org"


def items_in_history(api, user):
    return sorted(event["item_id"] for event in api.ok("GET", f"/v1/users/{user}/events")["events"])


def similar_users(api, user):
    return [row["user_id"] for row in api.ok("GET", f"/v1/users/{user}/similar", n=1000)["users"]]


def run_upkeep(api):
    with api.database.write() as connection:
        jobs.enqueue(connection, "upkeep", "schedule", {})
        claim = jobs.claim(connection, "upkeep")
    upkeep.run(api.database, claim, lambda done: None)


def files_holding(site, text):
    return [
        path.name
        for path in site.data_dir.rglob("*")
        if path.is_file() and text.encode() in path.read_bytes()
    ]


def test_a_merge_moves_the_history_once(shop):
    shop.act("account", "tool-1", event_id="both")
    shop.act("guest", "tool-1", event_id="both")
    shop.act("guest", "tool-2", "tool-3")
    shop.act("twin", "tool-1", "tool-2", "tool-3")
    merges = [shop.ok("POST", "/v1/users/account/merge", {"from_user_id": "guest"}) for _ in range(2)]
    assert merges == [{"moved": 2}, {"moved": 0}]
    assert shop.ok("POST", "/v1/users/account/merge", {"from_user_id": "account"}) == {"moved": 0}
    assert (items_in_history(shop, "account"), items_in_history(shop, "guest")) == (
        ["tool-1", "tool-2", "tool-3"],
        [],
    )
    assert shop.top("account") == shop.top("twin")
    assert shop.top("guest") == shop.ids("/v1/trending")


def test_taking_back_shows_at_once(shop):
    before = shop.ok("GET", "/v1/trending", n=100)["items"]
    shop.act("u", "mistake", "tea-1", "tea-1", timestamp=1_700_000_000)
    for item in ("mistake", "tea-1", "never-touched"):
        shop.ok("DELETE", "/v1/users/u/events", item_id=item)
    after = shop.ok("GET", "/v1/users/u/recommendations", n=100)["items"]
    assert [(row["item_id"], round(row["score"], 4)) for row in after] == [
        (row["item_id"], round(row["score"], 4)) for row in before
    ]
    assert "item_id" in shop.refusal(422, "DELETE", "/v1/users/u/events")


def test_an_erased_user_is_in_no_answer_after_a_rollback_or_a_training_under_way(shop, monkeypatch):
    from app.engine import promotion

    shop.act(SECRET, "tea-1", "tea-2", "only-theirs")
    shop.train()
    assert SECRET in similar_users(shop, "tea-fan-0")

    def erase_meanwhile(*arguments, real=promotion.train):
        shop.ok("DELETE", f"/v1/users/{SECRET}")
        return real(*arguments)

    monkeypatch.setattr(promotion, "train", erase_meanwhile)
    assert shop.train()["model"] == 3
    for version in (3, 2):
        shop.ok("POST", f"/v1/admin/models/{version}/activate")
        assert len(names := similar_users(shop, "tea-fan-0")) == 59
        assert SECRET not in names
        assert "only-theirs" not in shop.top("tea-fan-0", n=100)
        assert (shop.top(SECRET), items_in_history(shop, SECRET)) == (shop.ids("/v1/trending"), [])
        shop.refusal(404, "GET", f"/v1/users/{SECRET}/similar")
    shop.act(SECRET, "tool-1")
    assert items_in_history(shop, SECRET) == ["tool-1"]
    assert SECRET not in similar_users(shop, "tea-fan-0")


def test_no_file_keeps_an_erased_id(api, site):
    """Thousands of ids in scattered order, so that index pages split and leave copies behind."""
    names = [f"person-{number * 7919 % 6007}-{'x' * (number % 40)}@example.org" for number in range(6000)]
    api.events(*({"user_id": name, "item_id": len(name)} for name in names))
    api.ok("POST", "/v1/users/account/merge", {"from_user_id": names[0]})
    api.train()
    run_upkeep(api)
    erased = names[::60]
    assert files_holding(site, names[60])
    for name in erased:
        api.ok("DELETE", f"/v1/users/{name}")
    run_upkeep(api)
    assert [name for name in erased if files_holding(site, name)] == []
    assert api.ok("GET", "/v1/admin/stats")["users"] == 5901


def test_a_replica_follows_every_kind_of_change_across_snapshots(shop, start_api):
    replica = start_api()

    def agree():
        return all(shop.top(user, n=100) == replica.top(user, n=100) for user in ("u", "v", "tea-fan-1"))

    changes = [
        lambda: shop.act("u", "tool-1", "brand-new", type="zap"),
        lambda: shop.ok("POST", "/v1/users/v/merge", {"from_user_id": "u"}),
        lambda: run_upkeep(shop),
        lambda: shop.ok("DELETE", "/v1/users/v/events", item_id="tool-1"),
        lambda: shop.ok("DELETE", "/v1/users/tea-fan-1"),
        lambda: shop.ok("DELETE", "/v1/items/tea-2"),
        lambda: run_upkeep(shop),
        lambda: shop.act("tea-fan-1", "tool-2"),
        lambda: shop.train(algorithm="knn"),
    ]
    for change in changes:
        change()
        eventually(agree)
    eventually(lambda: replica.service.mirror.site.activity.log.n_added == 1)
    assert start_api().top("tea-fan-1", n=14) == shop.top("tea-fan-1", n=14)


def test_a_lost_snapshot_costs_nothing_and_is_written_again(shop, start_api, site):
    run_upkeep(shop)
    shutil.rmtree(site.data_dir / "snapshots")
    assert start_api().top("tea-fan-0") == shop.top("tea-fan-0")
    Scheduler(shop.database).tick()
    with shop.database.write() as connection:
        claim = jobs.claim(connection, "upkeep")
    upkeep.run(shop.database, claim, lambda done: None)
    assert not snapshots.is_lost(shop.database)


def test_retention_removes_old_events_and_idle_users(start_api, site):
    api = start_api(retention_days=30)
    api.act(SECRET, "old", timestamp=1_500_000_000)
    api.act("u", "old", timestamp=1_500_000_000)
    api.act("u", "recent")
    run_upkeep(api)
    eventually(lambda: api.ids("/v1/trending") == ["recent"])
    assert (items_in_history(api, "u"), files_holding(site, SECRET)) == (["recent"], [])
