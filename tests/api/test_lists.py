import pytest

from app.api.answers import ItemList, OnePrediction, Predictions, UserList
from tests.support.shop import START, items_of, two_groups


def sources(answer):
    return [row["source"] for row in answer["items"]]


def test_an_empty_site_answers(api):
    assert api.top("anyone") == api.ids("/v1/trending") == api.ask(history=["x"]) == []
    assert api.ok("GET", "/v1/users/u/predictions/i")["source"] == "baseline"
    assert "item_id" in api.refusal(404, "GET", "/v1/items/x/similar")
    assert "user_id" in api.refusal(404, "GET", "/v1/users/x/similar")


def test_trending_answers_before_the_first_model(api):
    api.act("a", "x", "y")
    api.act("b", "y", "z")
    answer = api.ok("GET", "/v1/users/a/recommendations", n=100)
    assert (answer["model"], sources(answer)) == (None, ["trending"])
    assert api.top("a") == ["z"]
    assert api.top("stranger")[0] == "y"


def test_trending_counts_distinct_users_and_prefers_the_recent(api):
    api.act("zealot", *["pushed"] * 500, timestamp=START, quantity=1e9, type="purchase")
    for number in range(5):
        api.act(number, "classic", timestamp=START - 365 * 86400)
        api.act(number, "ignored", timestamp=START, type="impression")
    for number in range(3):
        api.act(number, "fresh", timestamp=START)
    ranked = api.ids("/v1/trending")
    assert (ranked[0], ranked[-1]) == ("fresh", "ignored")


def test_the_first_visitor_after_an_old_import_does_not_set_the_list(api):
    api.events(
        *({"user_id": n, "item_id": n % 1000 if n > 10 else "hit", "timestamp": START} for n in range(5000))
    )
    before = api.ids("/v1/trending")
    api.act("visitor", "glimpsed", type="impression")
    assert api.ids("/v1/trending") == before
    api.train(algorithm="auto", time_budget=1)
    api.act("visitor", *(f"junk-{n}" for n in range(10)))
    assert api.ids("/v1/trending") == before
    assert not [item for item in api.top("stranger") if item.startswith("junk")]


def test_each_group_gets_its_own_unseen_items(shop):
    for group in ("tea", "tool"):
        seen = {event["item_id"] for event in shop.ok("GET", f"/v1/users/{group}-fan-0/events")["events"]}
        answer = shop.ok("GET", f"/v1/users/{group}-fan-0/recommendations", n=100)
        ItemList.model_validate(answer)
        scores = [row["score"] for row in answer["items"]]
        assert {row["item_id"] for row in answer["items"][:7]} == set(items_of(group)) - seen
        assert (len(scores), scores, answer["model"]) == (22, sorted(scores, reverse=True), 1)


def test_the_next_answer_reflects_an_event(shop):
    assert set(sources(shop.ok("GET", "/v1/users/new/recommendations"))) == {"trending"}
    shop.act("new", "tool-3")
    answer = shop.ok("GET", "/v1/users/new/recommendations", n=5)
    assert set(sources(answer)) == {"personal"}
    assert all(row["item_id"].startswith("tool") for row in answer["items"])
    best = answer["items"][0]["item_id"]
    shop.act("new", best)
    assert best not in shop.top("new", n=100)
    assert best in shop.top("new", n=100, exclude_seen=False)


def test_exclude_and_pages(shop):
    whole = shop.top("tea-fan-0", n=100)
    assert shop.top("tea-fan-0", n=3, exclude=whole[:5]) == whole[5:8]
    assert shop.top("tea-fan-0", n=4) + shop.top("tea-fan-0", n=100, offset=4) == whole
    assert shop.top("tea-fan-0", offset=500) == []


def test_pages_over_tied_scores_do_not_overlap(api):
    api.act("u", *range(30), timestamp=START)
    pages = [item for offset in range(0, 35, 7) for item in api.ids("/v1/trending", n=7, offset=offset)]
    assert sorted(pages, key=int) == [str(number) for number in range(30)]


def test_what_counts_as_seen(shop, start_api):
    shop.act("u", "tea-1", type="purchase")
    shop.act("u", "tea-2")
    shop.act("u", "tea-3", type="impression")
    probes = {"tea-1", "tea-2", "tea-3"}
    assert probes & set(shop.top("u", n=100)) == {"tea-3"}
    assert probes & set(shop.top("u", n=100, seen_types="like,Purchase")) == {"tea-2", "tea-3"}
    assert not probes & set(shop.ask(history=list(probes), seen_types=["purchase"], n=100))
    assert probes & set(start_api(seen_types="purchase").top("u", n=100)) == {"tea-2", "tea-3"}


def test_a_dislike_holds_until_a_like(shop):
    for kind, shown in [("dislike", False), ("view", False), ("like", True)]:
        shop.act("u", "tea-1", type=kind)
        assert ("tea-1" in shop.top("u", n=100, exclude_seen=False)) is shown


def test_a_session_needs_no_user_and_stores_nothing(shop):
    before = shop.ok("GET", "/v1/admin/stats")
    shop_items = shop.ask(history=["never-seen", "tea-1", "tea-2"], n=13)
    assert set(shop_items) == set(items_of("tea")) - {"tea-1", "tea-2"}
    assert shop.ok("GET", "/v1/admin/stats") == before


def test_candidates(shop):
    shop.act("u", "tea-1", "newer-than-the-model")
    candidates = ["unknown", "tool-1", "newer-than-the-model", "tea-2", "tea-1", "tea-2"]
    ranked = shop.ask(user_id="u", candidates=candidates)
    assert (set(ranked[:2]), ranked[2:]) == (
        {"tea-1", "tea-2"},
        ["tool-1", "newer-than-the-model", "unknown"],
    )
    assert shop.ask(user_id="u", candidates=candidates, exclude_seen=True) == ["tea-2", "tool-1", "unknown"]
    assert [shop.ask(user_id="u", candidates=candidates, n=1, offset=n) for n in range(6)] == [
        *([item] for item in ranked),
        [],
    ]
    assert shop.ask(user_id="u", candidates=[]) == []


def test_similar_items_and_users(shop):
    answer = shop.ok("GET", "/v1/items/tea-1/similar", n=14)
    assert {row["item_id"] for row in answer["items"]} == set(items_of("tea")) - {"tea-1"}
    assert set(sources(answer)) == {"similar"}
    assert "tea-1" not in shop.ids("/v1/items/tea-1/similar", n=100)
    shop.act("new", "tool-1", "tool-2")
    for user in ("tool-fan-0", "new"):
        users = UserList.model_validate(
            shop.ok("GET", f"/v1/users/{user}/similar", exclude="tool-fan-1")
        ).users
        names = {row.user_id for row in users}
        assert len(names) == 10
        assert all(name.startswith("tool") for name in names - {user})
        assert not names & {user, "tool-fan-1"}


def test_predictions_without_ratings(shop):
    pairs = [("tea-fan-0", "tea-1"), ("nobody", "tea-1"), ("tea-fan-0", "nothing"), ("tea-fan-0", "tool-1")]
    body = {"pairs": [{"user_id": user, "item_id": item} for user, item in pairs]}
    found = Predictions.model_validate(shop.ok("POST", "/v1/predictions", body)).predictions
    assert [(row.user_id, row.item_id) for row in found] == pairs
    assert [row.source for row in found] == ["personal", "baseline", "baseline", "personal"]
    assert found[0].score > found[3].score
    assert {(row.rating, row.probability) for row in found} == {(None, None)}
    one = OnePrediction.model_validate(shop.ok("GET", "/v1/users/tea-fan-0/predictions/tea-1"))
    assert (one.score, one.model) == (found[0].score, 1)
    assert "rank_by" in shop.refusal(422, "GET", "/v1/users/u/recommendations?rank_by=rating")


@pytest.mark.parametrize("algorithm", ["als", "knn", "sgd", "svd", "lmf"])
def test_every_algorithm_serves_every_route_after_being_saved(api, algorithm):
    api.events(*two_groups(rated=True), {"user_id": "stray", "item_id": "tea-0", "rating": 100})
    assert api.train(algorithm=algorithm)["promoted"]
    api.act("new", "tea-1", "tea-2", rating=5)
    assert api.top("new", n=1)[0].startswith("tea")
    assert api.ids("/v1/items/tool-1/similar", n=1)[0].startswith("tool")
    assert api.ok("GET", "/v1/users/new/similar", n=1)["users"][0]["user_id"].startswith(("tea", "stray"))
    assert int(api.top("new", n=1, rank_by="rating")[0].split("-")[1]) < 8

    before = api.ok("GET", "/v1/users/new/predictions/tea-12")
    assert 1 <= before["rating"] < api.ok("GET", "/v1/users/new/predictions/tea-3")["rating"] <= 5
    assert (before["probability"] is not None) == (algorithm == "lmf")
    api.act("new", *(f"tea-{number}" for number in range(15)), rating=1)
    assert api.ok("GET", "/v1/users/new/predictions/tea-12")["rating"] < before["rating"]
    assert 1 <= api.ok("GET", "/v1/users/nobody/predictions/nothing")["rating"] <= 5


def test_bad_options_name_themselves(api):
    for query in [
        "n=0",
        "n=1001",
        "n=many",
        "offset=-1",
        "diversity=2",
        "diversity=nan",
        "exclude=",
        "exlude=x",
    ]:
        assert api.refusal(422, "GET", f"/v1/users/u/recommendations?{query}").startswith(query.split("=")[0])
    for name in ["%00", "%ff", "%2E", "x" * 256]:
        assert api.refusal(422, "GET", f"/v1/users/{name}/recommendations").startswith("user_id")
        assert api.refusal(422, "GET", f"/v1/items/{name}").startswith("item_id")
