import shutil
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from app.dashboard import parameter_form
from app.dashboard.pages import models as models_page
from app.engine.algorithms import ALGORITHMS
from app.store import jobs, models, tables
from app.store.head import read_head
from tests.support.pages import ODD_ID, on_both_databases, page, words
from tests.support.shop import two_groups

SECTIONS = ("", "/", "/health", "/models", "/retrain", "/explore", "/playground", "/results")


def send(api, path, **form):
    return api.post(f"/dashboard{path}", data=form)


def test_an_empty_install_shows_how_to_start(api):
    for path in SECTIONS:
        page(api, path)
    assert "curl http://testserver/v1/events" in page(api)
    assert "No stored event names this user" in page(api, "/user", id="ann", item="mug")
    assert api.get("/").url.path == "/dashboard"


def test_the_first_steps_name_the_real_key_file_and_keep_to_https(api, start_api):
    assert "keys.env" not in page(api)
    generated = start_api(api_key=None)
    assert f". {generated.service.settings.data_dir}/keys.env" in page(generated)
    assert "curl https://testserver/v1" in words(
        api.get("/dashboard", headers={"X-Forwarded-Proto": "https"})
    )


@on_both_databases
def test_every_page_works_before_the_first_model(api):
    api.act("ann", "mug")
    for path in SECTIONS:
        page(api, path)
    assert "None yet: trending answers" in page(api)
    assert "There is no other item" in page(api, "/item", id="mug")


def test_the_overview_shows_the_figures(shop):
    text = page(shop)
    for figure in ("Events 480", "Users 60", "Items 30", "Model 1 als", "view 480", "the schedule is off"):
        assert figure in text
    assert "up to the newest on 2023-11-15" in text


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_is_trained_from_its_form_and_shown(api, algorithm):
    api.events(*two_groups(users=40, rated=True))
    fields = [field for group in parameter_form.inputs(ALGORITHMS[algorithm]).values() for field in group]
    offered = page(api, "/retrain", algorithm=algorithm)
    assert all(field.label in offered for field in fields)
    typed = {field.name: "" if field.hint == "automatic" else field.hint for field in fields}

    assert "Waiting to train" in words(send(api, "/retrain", algorithm=algorithm, time_budget="1", **typed))
    assert api.run_job()["promoted"]

    assert f"Model 1 {algorithm} Live" in page(api, "/models")
    version = page(api, "/models/1")
    assert "NDCG@10" in version
    assert ("What drives the lists" in version) == (algorithm == "auto")
    losses = api.ok("GET", "/v1/admin/models")["models"][0]["losses"]
    assert ("Loss of the ranking model" in version) == (len(losses["ranking"]) > 1)
    assert "Because of tea-" in page(api, "/user", id="tea-fan-0")


def test_a_wrong_parameter_keeps_the_form_and_makes_no_job(api):
    response = send(api, "/retrain", algorithm="als", **{"params.factors": "many", "params.seed": "7"})
    assert response.status_code == 422
    assert "params.factors: Input should be a valid integer" in words(response)
    assert 'name="params.seed" value="7"' in response.text
    for form in ({"algorithm": "nope"}, {"algorithm": "als", "time_budget": "nan"}):
        assert send(api, "/retrain", **form).status_code == 422
    assert api.ok("GET", "/v1/admin/jobs")["jobs"] == []


def test_the_form_starts_from_the_present_choice(shop):
    shop.train(algorithm="als", params={"factors": 8})
    assert 'name="params.factors" value="8"' in shop.get("/dashboard/retrain").text
    assert 'value="8"' not in shop.get("/dashboard/retrain?algorithm=svd").text


def test_the_form_offers_what_spark_can_train(start_api):
    assert "als lmf Alternating" in page(start_api(spark_master="local[1]"), "/retrain")


def test_a_held_back_version_and_a_failed_job_say_why(shop):
    shop.train()
    shop.ok("POST", "/v1/admin/models/1/activate")
    shop.ok("POST", "/v1/admin/retrain")
    claim, second = shop.claim(), tables.models.c.version == 2
    with shop.database.write() as connection:
        facts = connection.scalar(select(tables.models.c.facts).where(second)) | {
            "held_back": "It was worse."
        }
        connection.execute(update(tables.models).where(second).values(facts=facts))
        jobs.finish(connection, claim, "failed", error="It ran out of memory.")
    text = page(shop, "/models")
    assert "Model 2 als Held back" in text
    assert "Make live anyway It was worse." in text
    assert "The last training failed. It ran out of memory." in text
    assert "Held back. It was worse." in page(shop, "/models/2")


def test_a_damaged_version_is_shown_but_not_made_live(shop):
    shop.train(algorithm="auto", time_budget=1)
    shop.train(algorithm="als")
    shutil.rmtree(shop.service.settings.data_dir / "models" / models.name_of(shop.database, 2))
    assert "Model 2 auto" in page(shop, "/models/2")
    assert "can't be activated" in words(send(shop, "/models/2/activate"))


def test_a_job_that_no_worker_takes_is_pointed_out(api, monkeypatch):
    send(api, "/retrain", algorithm="als")
    assert "No worker" not in page(api, "/models")
    monkeypatch.setattr(models_page, "_UNCLAIMED", timedelta(0))
    assert "No worker" in page(api, "/models")
    api.claim()
    assert "No worker" not in page(api, "/models")


@on_both_databases
def test_search_finds_ids_and_titles(api):
    api.act("Ann-100%", ODD_ID, "mug-1")
    api.act("bob", "mug")
    api.ok("PUT", "/v1/items/p7", {"title": "Blue Enamel Mug"})
    assert "Users Ann-100% 2 events Items No item matches" in page(api, "/explore", q="ann")
    assert "bob" not in page(api, "/explore", q="%")
    assert "Items M mug BE Blue Enamel Mug M mug-1" in page(api, "/explore", q="mug")
    assert "Blue Enamel Mug" in page(api, "/explore", q="MUG blue")
    assert ODD_ID in page(api, "/explore", q=ODD_ID)
    assert "No item matches" in page(api, "/explore", q="z " * 500)


def test_a_user_page_shows_the_list_that_the_api_gives(shop):
    listed = page(shop, "/user", id="tea-fan-0").partition("Recommendations")[2].partition("History")[0]
    places = [listed.index(f"T {item} ") for item in shop.top("tea-fan-0")]
    assert places == sorted(places)


def test_an_old_history_shows_its_dates(api):
    api.act("ann", "mug", timestamp="2011-12-09T12:00:00Z", quantity=1_200_000)
    assert "mug on 2011-12-09 view × 1,200,000" in page(api, "/user", id="ann")


def test_it_says_why_an_item_is_not_shown(shop):
    first, *_, last = shop.top("tea-fan-0", n=20)
    seen = shop.ok("GET", "/v1/users/tea-fan-0/events")["events"][0]["item_id"]

    def why(item):
        return page(shop, "/user", id="tea-fan-0", item=item)

    assert f"Shown {first} It is number 1 " in why(first)
    assert "A list of 10 ends before it" in why(last)
    assert f"Not shown {seen} The user has seen it" in why(seen)
    assert "No stored event or catalog entry names this item" in why("nothing")
    shop.ok("PUT", f"/v1/items/{first}", {"title": "Green Sencha", "available": False})
    assert "Not shown Green Sencha The catalog marks it unavailable" in why("sencha")
    assert "This item is in no list" in page(shop, "/item", id=first)


def test_looking_around_stores_and_counts_nothing(shop):
    def stored():
        with shop.database.read() as connection:
            return read_head(connection), shop.ok("GET", "/v1/admin/results")

    before = stored()
    assert "After tool-1" in page(shop, "/playground", item=["tool-1", "never-seen"])
    page(shop, "/user", id="stranger")
    page(shop, "/item", id="tea-1")
    page(shop)
    assert stored() == before


def test_results_are_shown_by_version(shop):
    assert "No event in this period names a list" in page(shop, "/results")
    *_, answer = (shop.ok("GET", "/v1/trending") for _ in range(4))
    shop.act("ann", "tea-1", type="click", recommendation_id=answer["recommendation_id"])
    assert "Model 1 als Live 4 1 25.0 0 0.0" in page(shop, "/results")


@on_both_databases
def test_bad_addresses_get_a_page_that_says_why(api):
    for path, status, params, said in (
        ("/modles", 404, {}, "no such page"),
        ("/item", 404, {"id": "nothing"}, "no event or catalog entry"),
        ("/user", 422, {}, "id:"),
        ("/user", 422, {"id": "a\0"}, "control characters"),
        ("/explore", 422, {"q": "a\0"}, "NUL"),
        ("/playground", 422, {"item": "x" * 300}, "255 characters"),
        ("/results", 422, {"days": 10**9}, "days:"),
        ("", 422, {"period": "ever"}, "period:"),
        ("/models/7", 404, {}, "no model 7"),
        (f"/models/{2**70}", 422, {}, "version:"),
        ("/retrain", 422, {"algorithm": "nope"}, "must be one of"),
    ):
        assert said in page(api, path, status, **params)
