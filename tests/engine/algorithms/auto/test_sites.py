"""`auto` as a whole, on generated sites that each reward a different signal."""

import time
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from app.engine.activity import Activity
from app.engine.algorithms.auto import questions
from app.engine.algorithms.auto.params import AutoParams
from app.engine.algorithms.auto.rating import MEMBERS, AutoRatingParams, fit_rating, tune_rating
from app.engine.algorithms.auto.tuning import tune_ranking
from app.engine.arrays import DAY, HOUR, NO_TIME, events_from
from app.engine.dataset import Dataset
from app.engine.evaluation import splits
from app.engine.evaluation.measure import measure
from app.engine.fitting import Run
from app.engine.recipe import Recipe, fit
from app.engine.recommender import Recommender
from app.store import folders
from tests.engine import tastes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

USERS, ITEMS, EVENTS = 400, 400, 8000
EVERY_ITEM = np.arange(ITEMS + 20, dtype=np.int32)
UNTUNED = AutoParams().model_dump()


def orders(random):
    """Each holds most of a set of five items, and some of what is in fashion, at one instant."""
    count = 1500
    sets, fashion = random.integers(ITEMS // 5, size=(count, 1)), np.arange(count)[:, None] // 50
    items = np.hstack(
        [
            5 * sets + random.integers(5, size=(count, 4)),
            37 * (fashion + random.geometric(0.2, (count, 3))) % ITEMS,
        ]
    )
    users, times = random.integers(USERS, size=count), np.arange(count) * HOUR // 4
    return events_from(users.repeat(7), items.ravel(), times.repeat(7))


@cache
def events_of(site):
    random = np.random.default_rng(0)
    if site == "orders":
        return orders(random)
    users, clock = random.integers(USERS, size=EVENTS), np.arange(EVENTS)
    steps = np.cumsum(users[:, None] == np.arange(USERS), axis=0)[clock, users]
    items = {
        "serial": (7 * users + steps) % ITEMS,
        "news": (clock * ITEMS // EVENTS - random.geometric(0.2, EVENTS)).clip(0),
        "tastes": users % 10 + 10 * random.integers(ITEMS // 10, size=EVENTS),
        "groceries": random.integers(ITEMS, size=(USERS, 4))[users, random.integers(4, size=EVENTS)],
    }[site]
    events = events_from(users, items, clock * HOUR // 40)
    return events if site == "groceries" else splits.first_events(Dataset.of(events)).log.events


@cache
def trained(site):
    split = splits.replay_after(data := Dataset.of(events_of(site)), splits.cutoff(data, 0.05))
    return fit(split.train, Recipe("auto", UNTUNED), Run()).model, split


def serve(site):
    model, split = trained(site)
    return Recommender(Activity(split.train.log, split.train.meaning), model)


def retimed(times):
    events = events_of("tastes").copy()
    events["time"] = times(events)
    return Dataset.of(events)


class TestLearning:
    @pytest.mark.parametrize(
        ("site", "signals"),
        [
            ("serial", {"sequence", "recent"}),
            ("news", {"trending"}),
            ("tastes", {"taste", "recent"}),
            ("groceries", {"repeat"}),
        ],
    )
    def test_the_signal_that_a_site_rewards_weighs_most(self, site, signals):
        weights = trained(site)[0].ranking.weights()
        assert max(weights, key=weights.get) in signals
        assert sum(weights.values()) == pytest.approx(1)

    @pytest.mark.parametrize("site", ["serial", "news", "tastes"])
    def test_the_blend_keeps_up_with_the_best_of_als_and_trending(self, site):
        model, split = trained(site)
        rivals = {"auto": model, "als": replace(model, ranking=model.ranking.components.taste), "trend": None}
        found = {name: tally.summary()["ndcg"] for name, tally in measure(rivals, split).items()}
        assert found["auto"] > 0.9 * max(found.values())

    def test_a_session_leads_to_what_follows_its_last_item(self):
        site = serve("serial")
        for session, following in (([50, 51, 52, 200, 201, 202], 203), ([200, 201, 202, 50, 51, 52], 53)):
            eligible = ~np.isin(EVERY_ITEM, session)
            assert site.score(site.activity.history(None, session)).best(eligible, 1)[0] == [following]

    def test_with_seen_items_allowed_it_offers_what_people_buy_again(self):
        site = serve("groceries")
        for user in range(20):
            top = [entry.index for entry in site.top(user, 3, exclude_seen=False)]
            assert set(top) <= set(site.activity.history(user).items)

    def test_where_nobody_repeats_seen_items_are_scored_by_taste(self):
        site = serve("tastes")
        history = site.activity.history(0)
        scores = site.score(history).at(EVERY_ITEM[:ITEMS])
        assert scores[history.items].min() > scores[EVERY_ITEM[:ITEMS] % 10 != 0].max()

    def test_a_crawler_that_came_last_does_not_decide_the_weights(self):
        events = events_of("serial")
        crawled = np.random.default_rng(0).integers(ITEMS, size=3000)
        crawl = events_from(USERS, crawled, events["time"].max() + np.arange(len(crawled)))
        data = Dataset.of(np.concatenate([events, crawl]))
        assert np.mean(questions.replay(data).test["user"] == USERS) < 0.06
        site = Recommender(Activity(data.log, data.meaning), fit(data, Recipe("auto", UNTUNED), Run()).model)
        eligible = ~np.isin(EVERY_ITEM, [50, 51, 52])
        assert site.score(site.activity.history(None, [50, 51, 52])).best(eligible, 1)[0] == [53]

    def test_fifty_events_give_personal_lists(self):
        users, items = np.divmod(np.arange(60), 6)
        events = events_from(users, items + 6 * (users % 2), np.arange(60) * HOUR)[items != users % 6]
        data = Dataset.of(events)
        site = Recommender(Activity(data.log, data.meaning), fit(data, Recipe("auto"), Run()).model)
        assert [site.top(user, 1)[0].index for user in range(10)] == [
            user % 6 + 6 * (user % 2) for user in range(10)
        ]


class TestLive:
    @pytest.mark.parametrize("site", ["news", "tastes"])
    @pytest.mark.parametrize("user", [0, None])
    def test_a_surge_on_an_item_newer_than_the_model_reaches_the_top_ten(self, site, user):
        live, item = serve(site), ITEMS + 5
        live.activity.add(events_from(USERS + np.arange(300), [item] * 300, live.activity.trending.now + 1))
        assert item in live.score(live.activity.history(user)).best(EVERY_ITEM >= 0, 10)[0]

    def test_an_event_years_after_the_export_gets_a_list_by_taste(self):
        site = serve("tastes")
        site.activity.add(events_from([USERS, USERS + 1], [3, 4], 3000 * DAY))
        assert [(entry.index % 10, entry.source) for entry in site.top(USERS, 10)] == [(3, "personal")] * 10

    def test_one_view_years_after_the_export_does_not_put_its_item_first_for_all(self):
        site = serve("orders")
        rarest = int(site.model.support.argmin())
        site.activity.add(events_from(10 * USERS, [rarest], 3000 * DAY))
        assert sum(site.top(user, 1)[0].index == rarest for user in range(100)) < 5

    def test_a_cart_leads_to_the_rest_of_its_set_where_only_whole_orders_are_stored(self):
        site, found = serve("orders"), []
        for item in range(0, ITEMS, 7):
            best = site.score(site.activity.history(None, [item])).best(item != EVERY_ITEM, 4)[0]
            found += list(best // 5 == item // 5)
        assert np.mean(found) > 0.5  # What is in fashion may fairly take some places.

    def test_items_without_events_get_no_opinion(self):
        site = serve("tastes")
        site.activity.grow(USERS, len(EVERY_ITEM))
        scores = site.score(site.activity.history(0)).at(EVERY_ITEM)
        assert np.isfinite(scores[:ITEMS]).all()
        assert (scores[ITEMS:] == -np.inf).all()

    @pytest.mark.parametrize("user", [0, None])
    def test_signals_add_up_for_any_items_asked(self, user):
        site, items = serve("serial"), np.array([*EVERY_ITEM, 5, 5, 10**6], np.int32)
        history = site.activity.history(user)
        parts = site.model.ranking.signals(history, site.activity.trending, items)
        assert sum(parts.values()) == pytest.approx(site.score(history).at(items), rel=1e-4)

    def test_a_saved_model_scores_alike(self, tmp_path):
        site = serve("serial")
        folders.write(tmp_path / "model", site.model)
        loaded, history = replace(site, model=folders.load(tmp_path / "model")), site.activity.history(3)
        np.testing.assert_array_equal(
            loaded.score(history).at(EVERY_ITEM), site.score(history).at(EVERY_ITEM)
        )


class TestOrder:
    @pytest.mark.parametrize(
        "times",
        [
            lambda events: NO_TIME,
            lambda events: DAY,
            lambda events: events["user"] // 10,
            lambda events: np.where(np.arange(len(events)) % 1000, NO_TIME, DAY + np.arange(len(events))),
        ],
        ids=["no times", "one time", "posted user by user", "a few live events"],
    )
    def test_without_an_order_it_learns_from_a_holdout_and_drops_what_needs_one(self, times):
        data = retimed(times)
        ranking = fit(data, Recipe("auto", UNTUNED), Run()).model.ranking
        assert ranking.network
        assert ranking.weights()["sequence"] == ranking.weights()["recent"] == 0
        activity = Activity(data.log, data.meaning)
        forward, backward = (
            ranking.score(activity.history(None, session), activity.trending).at(EVERY_ITEM)
            for session in ([1, 11, 2], [2, 11, 1])
        )
        assert forward == pytest.approx(backward, rel=1e-2)

    def test_a_holdout_is_found_in_what_an_evaluation_left(self):
        left = splits.at_random(retimed(lambda events: NO_TIME), 0.2).train
        assert len(questions.holdout(left, seed=0).test) > 0.1 * len(left.log.events)


class TestTuning:
    def test_it_damps_popularity_less_where_that_is_all_there_is_and_leaves_given_values_alone(self):
        random = np.random.default_rng(0)
        appeal = 1 / np.arange(1, ITEMS + 1)  # With short histories, the gain is well above the noise.
        items = random.choice(ITEMS, EVENTS, p=appeal / appeal.sum())
        data = Dataset.of(events_from(random.integers(3000, size=EVENTS), items))
        tuned = tune_ranking(data, AutoParams(alpha=7, activity_damping=1.5), Run())
        assert (tuned.alpha, tuned.activity_damping) == (7, 1.5)
        assert tuned.popularity_damping < AutoParams().popularity_damping

    def test_with_everything_given_the_data_is_not_even_read(self):
        assert tune_ranking(None, AutoParams(**UNTUNED), Run()) == AutoParams()
        assert tune_rating(None, AutoRatingParams(**AutoRatingParams().model_dump()), Run()).als == 1

    def test_a_deadline_that_has_passed_gives_a_small_but_useful_model(self):
        _, split = trained("serial")
        fitted = fit(split.train, Recipe("auto", {"factors": 48}), Run(deadline=time.monotonic()))
        assert fitted.recipe.params["factors"] == 48
        assert fitted.recipe.params["iterations"] < AutoParams().iterations
        assert measure({"auto": fitted.model}, split)["auto"].summary()["hit_rate"] > 0.9

    def test_sizes_shrink_to_fit_the_memory(self):
        data = Dataset.of(events_from([0, 1], [0, 0]), n_users=100_000, n_items=100_000)
        roomy, tight = (tune_ranking(data, AutoParams(memory=memory), Run()) for memory in (4, 0.1))
        assert roomy == AutoParams(memory=4)
        assert (tight.factors, tight.neighbors) == (16, 10)
        assert tight.regression_items < roomy.regression_items

    def test_a_retraining_starts_from_the_live_model(self):
        model, split = trained("tastes")
        recipe = Recipe("auto", {**UNTUNED, "questions": 0})
        cold, warm = (
            fit(split.train, recipe, Run(), previous).losses["ranking"] for previous in (None, model)
        )
        assert warm[0] < cold[0]


class TestRatings:
    def test_the_blend_is_about_as_good_as_its_best_member_or_better(self):
        train = tastes.rated()[0]
        alone = [AutoRatingParams(**{"als": 0, name: 1}) for name in MEMBERS]
        blend = tune_rating(train, AutoRatingParams(), Run())
        errors = [tastes.rmse(fit_rating(train, params, Run())) for params in (blend, *alone)]
        assert errors[0] < 1.02 * min(errors[1:])

    def test_a_given_weight_is_kept_and_zero_leaves_a_member_out(self):
        train = tastes.rated()[0]
        model = fit_rating(train, tune_rating(train, AutoRatingParams(als=0, sgd=0, svd=0.5), Run()), Run())
        assert model.weights["svd"] == 0.5
        assert not {"als", "sgd"} & set(model.members)
