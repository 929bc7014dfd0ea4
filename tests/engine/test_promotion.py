import time
from dataclasses import dataclass, replace

import numpy as np
import orjson
import pytest

from app.domain.errors import TrainingError
from app.engine.algorithms import ALGORITHMS, knn
from app.engine.arrays import DAY, NO_TIME, events_from
from app.engine.dataset import Dataset
from app.engine.evaluation.popularity import Popularity
from app.engine.fitting import Algorithm, Form, Params, Run
from app.engine.promotion import LONGEST_WAIT, PATIENCE, Incumbent, train
from app.engine.recipe import Recipe, fit
from app.engine.scores import NO_SCORES
from app.engine.solvers.baseline import Baseline

GOOD, SIZE = Recipe("knn"), 4000


def site(size=SIZE, times=None, ratings=False, seed=0):
    """Ten groups of users, each with its own items, of which the first are the favourites."""
    rng = np.random.default_rng(seed)
    users = rng.integers(400, size=size)
    items = users % 10 + 10 * (30 * rng.random(size) ** 3).astype(int)
    stars = {"types": 1, "ratings": 3 + 2 * (items // 10 % 2)} if ratings else {}
    return events_from(users, items, np.arange(size) if times is None else times, **stars)


def live(events, recipe=GOOD, **changes):
    fitted = fit(Dataset.of(events), recipe, Run())
    until, count = int(events["time"].max()), len(events)
    return replace(Incumbent(fitted.model, recipe, fitted.recipe, until, count, count, 60, 0), **changes)


def outcome(events, recipe, incumbent=None, scheduled=True):
    return train(Dataset.of(events), recipe, Run(), incumbent, scheduled)


class ProbeParams(Params):
    lists: str = "good"
    tuned: bool = False


@dataclass(frozen=True)
class Broken(Popularity):
    lists: str

    def score(self, history, trending):
        scores = super().score(history, trending)
        scores.values = scores.values + np.float32(np.nan)
        return scores if self.lists == "nan scores" else NO_SCORES


@pytest.fixture
def calls(monkeypatch):
    """Adds the algorithm `probe`, which is as good as it is told to be, and records its tunings and fits."""
    made = []

    def tune(data, params, run):
        if not params.tuned:
            made.append(("tune", data.log.events["time"].max(), run))
        return params.model_copy(update={"tuned": True})

    def fit_ranking(data, params, run):
        made.append(("fit", data.log.events["time"].max(), run))
        counts = np.bincount(data.pairs.items).astype(np.float32)
        if params.lists == "good" or (params.lists == "needs all" and len(data.log.events) == SIZE):
            return knn.fit_ranking(data, knn.KnnParams(), run)
        if params.lists == "needs all":
            raise TrainingError("Too few events.")
        plain = {"popular": counts, "unpopular": -counts, "nan array": counts * np.nan}
        return Popularity(plain[params.lists]) if params.lists in plain else Broken(counts, params.lists)

    def fit_rating(data, params, run):
        return Baseline(4.0, np.zeros(data.n_items, np.float32))

    forms = Form(ProbeParams, fit_ranking, tune), Form(Params, fit_rating)
    monkeypatch.setitem(ALGORITHMS, "probe", Algorithm("For tests.", *forms))
    return made


def probe(lists="good"):
    return Recipe("probe", {"lists": lists})


@pytest.mark.usefixtures("calls")
class TestTheGate:
    def test_a_good_model_goes_live_with_its_metrics(self):
        found = outcome(site(ratings=True), GOOD, live(site(ratings=True)[:3000]))
        metrics = orjson.loads(orjson.dumps(found.metrics))
        assert found.held_back is None
        assert (metrics["method"], metrics["test_events"]) == ("replay", 400)
        assert min(metrics["ndcg"], metrics["live"]["ndcg"]) > 2 * metrics["popularity"]["ndcg"]
        assert 0 < metrics["rmse"] < 0.5
        assert found.fitted.model.support.sum() == len(Dataset.of(site()).pairs.items)

    def test_one_worse_than_the_live_model_is_held_back_with_the_reason(self):
        assert "worse than the live model" in outcome(site(), probe("popular"), live(site()[:3000])).held_back

    @pytest.mark.parametrize("times", [None, NO_TIME, 5])
    def test_one_worse_than_popularity_is_held_back(self, times):
        events = site(times=times)
        events["item"][::3] = np.arange(len(events["item"][::3])) % 10
        assert "most popular" in outcome(events, probe("unpopular")).held_back

    def test_one_with_worse_ratings_is_held_back(self):
        events = site(ratings=True)
        assert "predicted ratings" in outcome(events, probe(), live(events[:3000])).held_back

    def test_the_admins_choice_only_has_to_be_sound(self):
        found = outcome(site(), probe("unpopular"), live(site()[:3000]), scheduled=False)
        assert found.held_back is None
        assert found.metrics["ndcg"] < found.metrics["popularity"]["ndcg"]

    @pytest.mark.parametrize("seed", range(8))
    def test_noise_does_not_block(self, seed):
        events = site(seed=seed)
        incumbent = live(events[:3800], Recipe("knn", {"similarity": "cosine"}))
        found = outcome(events, GOOD, incumbent)
        assert "live" in found.metrics
        assert found.held_back is None

    @pytest.mark.parametrize("known", [SIZE, SIZE - 20])
    def test_with_too_few_new_events_soundness_is_enough(self, known):
        found = outcome(site(), probe("unpopular"), live(site()[:known]))
        assert found.held_back is None
        assert "live" not in found.metrics

    def test_one_busy_visitor_cannot_hold_a_model_back(self):
        events = np.concatenate([site(), events_from(1, np.arange(1, 300, 2), SIZE + np.arange(150))])
        assert outcome(events, probe("unpopular"), live(site())).held_back is None

    @pytest.mark.parametrize(
        ("held", "days", "stays"),
        [(0, 30, True), (PATIENCE, 0.5, True), (PATIENCE, 1, False), (LONGEST_WAIT, 0, False)],
    )
    def test_a_stale_model_gives_way(self, held, days, stays):
        incumbent = live(site()[:3000], held_back_since=held, age_seconds=days * DAY / 1e6)
        assert bool(outcome(site(), probe("popular"), incumbent).held_back) == stays

    @pytest.mark.parametrize("scheduled", [False, True])
    @pytest.mark.parametrize(
        ("lists", "cause"), [("nan array", "NaN"), ("nan scores", "NaN"), ("empty", "nothing to recommend")]
    )
    def test_an_unsound_model_fails(self, lists, cause, scheduled):
        with pytest.raises(TrainingError, match=cause):
            outcome(site(), probe(lists), scheduled=scheduled)

    def test_a_trial_that_cannot_be_fitted_does_not_stop_the_whole(self):
        assert outcome(site(), probe("needs all")).metrics == {}


class TestTuningAndWarmStarts:
    def test_tuning_sees_no_test_event_and_is_not_repeated_for_the_refit(self, calls):
        found = outcome(site(), probe())
        assert [call[:2] for call in calls] == [("tune", 3599), ("fit", 3599), ("fit", 3999)]
        assert (found.fitted.recipe.params["tuned"], found.tuned_events) == (True, SIZE)

    def test_a_routine_retrain_reuses_the_parameters_and_starts_warm(self, calls):
        incumbent = live(site()[:3800], probe())
        calls.clear()
        found = outcome(site(), probe(), incumbent)
        assert [call[:2] for call in calls] == [("fit", 3899), ("fit", 3999)]
        assert all(run.previous is incumbent.model.ranking for *_, run in calls)
        assert found.tuned_events == 3800

    @pytest.mark.parametrize("times", [None, NO_TIME])
    def test_a_trial_on_events_that_the_live_model_knows_starts_cold(self, calls, times):
        incumbent = live(site(times=times)[:3990], probe())
        calls.clear()
        outcome(site(times=times), probe(), incumbent)
        assert [run.previous for *_, run in calls] == [None, incumbent.model.ranking]

    @pytest.mark.parametrize(
        "change", [{"tuned_events": 2000}, {"tuned_events": 8000}, {"held_back_since": 1}, {"asked": GOOD}]
    )
    def test_tuning_is_done_again_after_a_change(self, calls, change):
        incumbent = live(site()[:3800], probe(), **change)
        calls.clear()
        assert outcome(site(), probe(), incumbent).tuned_events == SIZE
        assert [(kind, run.previous) for kind, _, run in calls] == [
            ("tune", None),
            ("fit", None),
            ("fit", None),
        ]

    def test_tuning_leaves_time_for_the_refit_and_progress_only_rises(self, calls):
        progress, deadline = [], time.monotonic() + 1000
        train(Dataset.of(site()), probe(), Run(deadline=deadline, on_progress=progress.append), None, False)
        assert calls[0][2].deadline < deadline - 300
        assert np.diff(progress).min() > -1e-9
        assert progress[-1] == pytest.approx(1)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("size", "times", "method"),
    [
        (50, None, None),
        (1000, NO_TIME, "random"),
        (1000, 7, "random"),
        (1000, None, "replay"),
    ],
)
def test_every_algorithm_trains_on_any_kind_of_data(algorithm, size, times, method):
    run = Run(deadline=time.monotonic() + 0.5)
    found = train(Dataset.of(site(size, times, ratings=True)), Recipe(algorithm), run, None, False)
    assert found.metrics.get("method") == method
