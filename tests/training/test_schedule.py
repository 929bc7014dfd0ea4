import shutil

import pytest

from app.store import models
from app.store.head import get_state, set_state
from app.training import choice, schedule
from tests.support import postgresql_only, sqlite_only
from tests.support.shop import two_groups


@pytest.fixture
def api(start_api, monkeypatch):
    monkeypatch.setattr(schedule, "_REST_SECONDS", 0)
    return start_api(schedule="0 * * * *")


def tick(api, cron_fires=False, database=None):
    """Runs what two workers' schedulers queue, and gives the triggers."""
    if cron_fires:
        with api.database.write() as connection:
            set_state(
                connection, "schedule_read_at", get_state(connection, "schedule_read_at") - 3_600_000_000
            )
    for _ in range(2):
        schedule.Scheduler(database or api.database).tick()
    return [api.run_job(claim)["trigger"] for claim in iter(api.claim, None)]


def test_first_data_growth_and_the_cron_line(api):
    assert tick(api) == tick(api, cron_fires=True) == []
    api.events(*two_groups(users=5))
    assert (tick(api), tick(api), tick(api, cron_fires=True)) == (["first"], [], [])
    api.act("u", "tea-1")
    assert (tick(api), tick(api, cron_fires=True), tick(api, cron_fires=True)) == ([], ["schedule"], [])
    api.ok("DELETE", "/v1/users/u")
    assert tick(api, cron_fires=True) == ["schedule"]
    api.events(*two_groups(users=5, seed=1))
    assert tick(api) == ["growth"]


def test_off_and_a_rollback_stop_automatic_training(api, open_database):
    api.events(*two_groups(users=5))
    assert tick(api, database=open_database(schedule="off")) == []
    tick(api)
    api.ok("POST", "/v1/admin/models/1/activate")
    api.events(*two_groups(users=5, seed=1))
    assert tick(api, cron_fires=True) == []
    api.train()
    api.act("u", "tea-1")
    assert tick(api, cron_fires=True) == ["schedule"]


def test_changed_settings_retrain(api, open_database):
    api.events(*two_groups(users=5))
    tick(api)
    choice.adopt_setting(open_database(algorithm="knn"))
    assert (tick(api), tick(api)) == (["setting"], [])
    assert api.ok("GET", "/v1/admin/models")["models"][0]["algorithm"] == "knn"
    assert tick(api, True, open_database(schedule="0 * * * *", event_weights="view=2")) == ["schedule"]


def test_a_damaged_model_falls_back_and_is_replaced(api, start_api, site, caplog):
    api.events(*two_groups(users=5))
    tick(api)
    good = set((site.data_dir / "models").iterdir())
    api.train()
    (folder,) = set((site.data_dir / "models").iterdir()) - good
    largest = max(folder.glob("*.npy"), key=lambda path: path.stat().st_size)
    cut = largest.read_bytes()[:100]
    largest.unlink()
    largest.write_bytes(cut)

    restarted = start_api()
    stats = restarted.ok("GET", "/v1/admin/stats")
    assert (stats["model"], "cut short" in stats["model_problem"], "cut short" in caplog.text) == (
        1,
        True,
        True,
    )
    restarted.refusal(409, "POST", "/v1/admin/models/2/activate")
    assert (tick(api), tick(api)) == (["repair"], [])
    assert restarted.ok("GET", "/v1/admin/stats")["model"] == 3

    shutil.rmtree(site.data_dir / "models")
    assert start_api().ok("GET", "/v1/trending")["model"] is None
    with api.database.write() as connection:
        choice.decide(connection, choice.Choice(algorithm="als", source="activate", pinned=True))
    assert (tick(api), api.ok("GET", "/v1/admin/stats")["pinned"]) == (["repair"], False)


@sqlite_only
def test_a_hurried_tuning_is_done_again(start_api, monkeypatch):
    monkeypatch.setattr(schedule, "_REST_SECONDS", 0)
    api = start_api(schedule="0 * * * *", algorithm="auto")

    def tuned_events():
        with api.database.read() as connection:
            return models.versions(connection)[0].notes.tuned_events

    api.events(*two_groups(users=5))
    assert (tick(api), tick(api), tuned_events()) == (["first"], ["tuning"], 80)
    api.train(time_budget=0.01)
    api.act("u", "tea-1")
    assert (tick(api), tick(api, cron_fires=True), tuned_events()) == ([], ["schedule"], 81)


@postgresql_only
def test_replicas_without_a_shared_folder_say_so_and_do_not_train_in_a_loop(api, start_api, tmp_path):
    api.events(*two_groups(users=5))
    tick(api)
    stranger = start_api(schedule="0 * * * *", data_dir=tmp_path / "elsewhere")
    assert "must share" in stranger.ok("GET", "/v1/admin/stats")["model_problem"]
    assert [tick(each) for each in (stranger, api, stranger, api)] == [["repair"], [], [], []]
