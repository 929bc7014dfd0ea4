from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from app.engine.arrays import NO_TIME, events_from
from app.engine.dataset import Dataset
from app.engine.evaluation import splits
from app.engine.evaluation.measure import measure
from app.engine.evaluation.popularity import Popularity, popularity


def shop(times=None, size=3000):
    rng = np.random.default_rng(0)
    users, items = rng.integers(80, size=size), (60 * rng.random(size) ** 2).astype(int)
    return Dataset.of(events_from(users, items, rng.integers(300, size=size) if times is None else times))


def pairs_of(events):
    return set(zip(events["user"].tolist(), events["item"].tolist(), strict=True))


def test_a_random_holdout_keeps_each_pair_on_one_side():
    data = shop()
    split = splits.at_random(data)
    assert not pairs_of(split.test) & pairs_of(split.train.log.events)
    assert len(split.test) + len(split.train.log.events) == 3000
    assert len(pairs_of(split.test)) / len(pairs_of(data.log.events)) == pytest.approx(0.2, abs=0.03)
    assert pairs_of(splits.at_random(data, seed=1).test) != pairs_of(split.test)


@pytest.mark.parametrize("method", [splits.by_time, splits.for_replay])
def test_nothing_trained_on_is_as_late_as_a_test_event(method):
    split = method(shop(), 0.2)
    assert split.train.log.events["time"].max() < split.test["time"].min()
    assert len(split.test) / len(split.train.log.events) == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("method", [splits.by_time, splits.for_replay])
@pytest.mark.parametrize(("time", "size"), [(NO_TIME, 100), (5, 100), (5, 0)])
def test_without_an_order_nothing_is_later(method, time, size):
    split = method(shop(time, size))
    assert not len(split.test)
    assert measure({"trending": None}, split)["trending"].summary() == {}


def test_a_replay_keeps_first_events_and_an_impression_is_not_one():
    data = Dataset.of(events_from(0, [0, 0, 0, 1], [1, 2, 3, 4], [2, 0, 0, 2]))
    data = Dataset(data.log, type(data.meaning)(type_names=("view", "rating", "impression")))
    assert splits.first_events(data).log.events["time"].tolist() == [2]


@pytest.mark.parametrize("method", [splits.at_random, splits.by_time, splits.for_replay])
def test_popularity_scores_as_a_plain_loop_says(method):
    split = method(shop())
    seen = pairs_of(split.train.log.events)
    counts = np.bincount([item for _, item in seen], minlength=60)
    groups, recalls, shown, percentiles = {}, [], set(), []
    for time, user, item in split.test[["time", "user", "item"]].tolist():
        groups.setdefault((time if split.method == "replay" else 0, user), set()).add((user, item))
    for (_, user), group in sorted(groups.items()):
        ranked = [item for item in np.argsort(-counts, kind="stable") if (user, item) not in seen]
        if wanted := {item for _, item in group - seen}:
            recalls.append(len(wanted & set(ranked[:10])) / len(wanted))
            percentiles += [ranked.index(item) / (len(ranked) - 1) for item in wanted]
            shown.update(ranked[:10])
        if split.method == "replay":
            seen |= group
    found = measure({"it": popularity(split.train)}, split, whole_rankings=10_000)["it"].summary()
    assert found["recall"] == pytest.approx(np.mean(recalls))
    assert found["coverage"] == pytest.approx(len(shown) / 60)
    assert found["mean_percentile_rank"] == pytest.approx(np.mean(percentiles))


def test_a_replay_posts_a_group_only_after_asking_about_it():
    data = Dataset.of(events_from([0, 1, 2], [0, 1, 1], [1, 2, 3]))
    assert measure({"it": None}, splits.replay_after(data, 1))["it"].by_user("recall").tolist() == [0, 1]


def test_a_sample_of_a_replay_still_posts_everything():
    split = splits.for_replay(shop())
    sample = measure({"it": None}, split, max_groups=5)["it"]
    whole = measure({"it": None}, split)["it"]
    assert sample.lists == 5
    assert set(sample._observations["ndcg"]) <= set(whole._observations["ndcg"])


def test_ratings_are_measured_within_the_scale():
    data = Dataset.of(events_from(np.arange(200), [0] * 200, np.arange(200), 1, [1, 5] * 99 + [5, 100]))
    split = splits.by_time(data, 0.01)
    assert measure({"it": popularity(split.train)}, split)["it"].summary()["rmse"] == pytest.approx(2)


def test_models_are_asked_on_one_blas_thread_as_in_serving():
    threads = set()

    class Watching(Popularity):
        def score(self, history, trending):
            threads.update(pool["num_threads"] for pool in threadpool_info())
            return super().score(history, trending)

    split = splits.at_random(shop())
    model = popularity(split.train)
    with threadpool_limits(2):
        measure({"it": replace(model, ranking=Watching(model.ranking.counts))}, split, max_groups=1)
    assert threads == {1}
