import pytest

from app.api.answers import ItemExplanation, ItemList
from app.engine.algorithms import ALGORITHMS
from tests.support import sqlite_only
from tests.support.shop import two_groups


@sqlite_only
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_removing_the_top_reason_lowers_the_score_by_its_contribution(api, algorithm):
    api.events(*two_groups())
    api.train(algorithm=algorithm, time_budget=2)
    history = ["tea-1", "tool-1", "tea-2", "tea-3"]
    answer = api.ok("POST", "/v1/recommendations", {"history": history, "explain": True, "n": 3})
    for row in ItemList.model_validate(answer).items:
        top = row.explanation.because[0]
        assert top.item_id.split("-")[0] == row.item_id.split("-")[0]
        assert sum(row.explanation.signals.values()) == pytest.approx(row.score, rel=1e-3, abs=1e-4)
        assert not row.explanation.signals.get("repeat")
        rest = [item for item in history if item != top.item_id]
        without = api.ok("POST", "/v1/recommendations", {"history": rest, "candidates": [row.item_id]})
        assert without["items"][0]["score"] < row.score
        assert row.score - without["items"][0]["score"] == pytest.approx(top.contribution, rel=0.05, abs=1e-4)


def test_an_items_rank_or_the_rule_against_it(shop):
    shop.act("u", "tea-0", "tea-1")
    shop.act("u", "tea-2", type="dislike")
    shop.act("other", "newcomer")
    shop.ok("PUT", "/v1/items/tea-3", {"available": False})
    shop.ok("DELETE", "/v1/items/tea-4")
    shop.ok("PUT", "/v1/items/tea-5", {"attributes": {"price": 9}})

    def standing(item, **options):
        return ItemExplanation.model_validate(shop.ok("GET", f"/v1/users/u/explanations/{item}", **options))

    ruled_out = [
        (standing("tea-1"), "seen"),
        (standing("tea-2", exclude_seen=False), "disliked"),
        (standing("tea-3"), "unavailable"),
        (standing("tea-4"), "deleted"),
        (standing("tea-5", filter='{"price": {"lt": 5}}'), "filtered"),
        (standing("tea-5", category="none"), "filtered"),
        (standing("tea-5", exclude="tea-5"), "excluded"),
        (standing("nothing"), "unknown_item"),
    ]
    assert [(found.reason, found.rank) for found, _ in ruled_out] == [
        (reason, None) for _, reason in ruled_out
    ]
    order = shop.top("u", n=100)
    assert [standing(item).rank for item in order] == list(range(1, len(order) + 1))
    assert {cause.item_id for cause in standing(order[0]).because} <= {"tea-0", "tea-1"}
    assert (standing(order[0]).reason, standing("newcomer").reason) == (None, "unknown_to_model")


def test_a_long_history_is_explained_too(api):
    api.events(*two_groups(), *({"user_id": n % 7, "item_id": f"misc-{n // 3}"} for n in range(900)))
    api.train()
    history = ["tea-1", *(f"misc-{n}" for n in range(300))]
    body = {"history": history, "explain": True, "candidates": ["tea-2"]}
    assert (
        api.ok("POST", "/v1/recommendations", body)["items"][0]["explanation"]["because"][0]["item_id"]
        == "tea-1"
    )
