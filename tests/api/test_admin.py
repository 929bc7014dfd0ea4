import pytest

from app.domain.errors import TrainingError
from app.store import jobs
from app.training import choice
from tests.support.shop import two_groups


def stats(api, *names):
    found = api.ok("GET", "/v1/admin/stats")
    return tuple(found[name] for name in names)


def test_a_retrain_is_queued_shared_and_reported(api):
    api.events(*two_groups(users=40))
    response = api.post("/v1/admin/retrain", json={"params": {"factors": 8}})
    assert (response.status_code, response.headers["location"]) == (202, "/v1/admin/jobs/1")
    assert api.ok("POST", "/v1/admin/retrain", {"algorithm": "als", "params": {"factors": 8}})["id"] == 1
    assert api.post("/v1/admin/retrain").json()["id"] == 1
    assert api.ok("POST", "/v1/admin/retrain", {"algorithm": "knn"})["id"] == 2
    job = api.run_job()
    assert [job[name] for name in ("status", "progress", "model", "promoted", "error")] == [
        "succeeded",
        1,
        1,
        True,
        None,
    ]
    (model,) = api.ok("GET", "/v1/admin/models")["models"]
    assert (model["active"], model["params"]["factors"], model["events"]) == (True, 8, 640)
    assert model["metrics"]["ndcg"] > model["metrics"]["popularity"]["ndcg"]
    assert model["losses"]["ranking"][-1] < model["losses"]["ranking"][0]
    assert stats(api, "events", "users", "items", "model", "open_jobs") == (640, 80, 30, 1, 1)


def test_wrong_parameters_are_refused_now(api):
    wrong = [
        ({"algorithm": "magic"}, "algorithm: must be one of"),
        ({"params": {"factors": 0}}, "params.factors"),
        ({"params": {"neighbors": 5}}, "params.neighbors"),
        ({"algorithm": "knn", "rating_params": {"similarity": "vibes"}}, "rating_params.similarity"),
        ({"time_budget": 0}, "time_budget"),
    ]
    for body, message in wrong:
        assert api.refusal(422, "POST", "/v1/admin/retrain", body).startswith(message)
    assert api.ok("GET", "/v1/admin/jobs") == {"jobs": []}
    api.refusal(404, "GET", "/v1/admin/jobs/1")
    api.refusal(404, "POST", "/v1/admin/models/1/activate")


def test_a_cancelled_job_publishes_nothing(shop, site):
    job = shop.ok("POST", "/v1/admin/retrain")
    claim = shop.claim()
    assert shop.ok("POST", f"/v1/admin/jobs/{job['id']}/cancel")["status"] == "cancelled"
    assert (shop.run_job(claim)["status"], stats(shop, "model")) == ("cancelled", (1,))
    assert len(list((site.data_dir / "models").iterdir())) == 1
    shop.refusal(409, "POST", "/v1/admin/jobs/1/cancel")


def test_a_job_with_a_lapsed_lease_is_taken_up_and_its_old_holder_is_shut_out(shop, monkeypatch):
    shop.ok("POST", "/v1/admin/retrain")
    shop.ok("POST", "/v1/admin/retrain", {"algorithm": "knn"})
    monkeypatch.setattr(jobs, "LEASE_SECONDS", -1)
    lapsed = shop.claim()
    monkeypatch.undo()
    taken = shop.claim()
    assert (taken.id, shop.claim()) == (lapsed.id, None)
    assert shop.run_job(lapsed)["status"] == "running"
    assert shop.run_job(taken)["model"] == 2


def test_a_job_that_keeps_killing_its_worker_fails(shop, monkeypatch):
    job = shop.ok("POST", "/v1/admin/retrain")
    monkeypatch.setattr(jobs, "LEASE_SECONDS", -1)
    assert [bool(shop.claim()) for _ in range(4)] == [True, True, True, False]
    assert "died 3 times" in shop.ok("GET", f"/v1/admin/jobs/{job['id']}")["error"]


def test_the_latest_decision_wins(shop, open_database):
    def chosen():
        return stats(shop, "model", "algorithm", "params", "choice_source", "pinned")

    choice.adopt_setting(shop.database)
    shop.train(algorithm="knn", params={"neighbors": 5})
    choice.adopt_setting(shop.database)  # A restart with the same setting.
    assert chosen() == (2, "knn", {"neighbors": 5}, "retrain", False)

    shop.ok("POST", "/v1/admin/retrain", {"algorithm": "svd"})
    shop.ok("POST", "/v1/admin/models/1/activate")
    assert shop.run_job()["promoted"] is False
    assert "rollback" in shop.ok("GET", "/v1/admin/models")["models"][0]["held_back"]
    assert chosen() == (1, "als", {}, "activate", True)

    shop.train()
    assert chosen() == (4, "als", {}, "retrain", False)
    choice.adopt_setting(open_database(algorithm="svd"))
    assert chosen() == (4, "svd", {}, "setting", False)


def test_a_repeated_request_is_the_latest_decision(shop):
    asked = [shop.ok("POST", "/v1/admin/retrain", {"algorithm": name})["id"] for name in ("svd", "knn")]
    shop.ok("POST", "/v1/admin/models/1/activate")
    assert shop.ok("POST", "/v1/admin/retrain", {"algorithm": "svd"})["id"] == asked[0]
    assert [shop.run_job()["promoted"] for _ in asked] == [False, True]
    assert stats(shop, "algorithm", "pinned") == ("svd", False)


def test_a_failed_training_changes_no_choice(shop):
    with pytest.raises(TrainingError):
        shop.train(algorithm="sgd", params={"learning_rate": 10, "regularization": 100})
    assert stats(shop, "model", "algorithm") == (1, "als")


def test_few_versions_are_kept(start_api, site):
    api = start_api(models_kept=3)
    api.events(*two_groups(users=3))
    for _ in range(5):
        api.train()
    assert [model["version"] for model in api.ok("GET", "/v1/admin/models")["models"]] == [5, 4, 3]
    assert len(list((site.data_dir / "models").iterdir())) == 3
