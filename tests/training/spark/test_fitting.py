"""What the cluster computes, beside the same on one machine."""

import os
from contextlib import closing

import numpy as np
import pytest

from app.domain.events import Event
from app.engine.algorithms.als import AlsParams, AlsRatingParams
from app.engine.evaluation import splits
from app.engine.fitting import Run
from app.engine.solvers.baseline import Baseline
from app.engine.solvers.climbing import BAND, HalfRound, on_threads
from app.engine.solvers.logistic import Sampler
from app.engine.solvers.margins import ITEMS, USERS, Margins
from app.settings import Settings
from app.store import events, rewrites, snapshots
from app.store.database import Database
from app.training.spark.limits import MAX_PLAIN_ITERATIONS
from tests.support.shop import START


@pytest.fixture(scope="module")
def stored(cluster, tmp_path_factory):
    """More than two bands of users and of items, with repeats, ties in time, dislikes and an erased user."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("site")
    rows = []
    for user in random.integers(600, size=9000).tolist():
        item, kind = (
            user % 6 * 100 + int(random.integers(100)),
            random.choice(["view", "rating", "dislike"], p=[0.4, 0.58, 0.02]),
        )
        rating = 3 + (1 if item % 2 == user // 6 % 2 else -1) + (item % 5 == 0) if kind == "rating" else None
        time = START + int(random.integers(50))
        rows.append(Event(user_id=f"u{user}", item_id=f"i{item}", type=kind, rating=rating, timestamp=time))
    relative = f"sqlite:///{os.path.relpath(folder)}/site.db"  # Executors work in other folders.
    settings = Settings(_env_file=None, data_dir=folder, database_url=relative, spark_master=cluster.url)
    with closing(Database.open(settings)) as database:
        with database.write() as connection:
            events.append(connection, rows)
            rewrites.erase(connection, "u7")
        yield database


@pytest.fixture(scope="module")
def local(stored):
    return snapshots.load_dataset(stored)


@pytest.fixture(scope="module")
def spread(stored):
    from app.training.spark.cluster import connected
    from app.training.spark.spread import Spread

    with connected(stored.settings) as context:
        yield Spread.read(context, stored)


def gathered(spread):
    matrix = np.zeros((spread.head.users, spread.head.items), np.float32)
    for cells in spread.cells(lambda data: data.interest).collect():
        matrix[cells.users] = cells.matrix.toarray()
    return matrix


def test_executors_read_what_one_machine_would(spread, local):
    assert spread.parts.getNumPartitions() > 1
    assert (spread.n_events, spread.meaning) == (len(local.log.events), local.meaning)
    assert spread.sample().log.events.tobytes() == local.log.events.tobytes()
    np.testing.assert_array_equal(gathered(spread), local.interest.toarray())
    np.testing.assert_array_equal(spread.support(), np.bincount(local.pairs.items))


def test_the_driver_holds_a_sample_and_the_trial_sees_nothing_held_out(spread, local, monkeypatch):
    monkeypatch.setattr("app.training.spark.spread.SAMPLE_EVENTS", 1000)
    sample = spread.sample()
    sizes = np.diff(sample.log.starts)
    assert 800 < sizes.sum() < 1200
    np.testing.assert_array_equal(sizes[sizes > 0], np.diff(local.log.starts)[sizes > 0])

    cutoff = splits.cutoff(sample, 0.2)
    everyone = splits.replay_after(local, cutoff).train.interest.toarray()
    np.testing.assert_array_equal(gathered(spread.without(splits.replay_after(sample, cutoff))), everyone)
    split, expected = splits.at_random(sample), local.interest.toarray()
    expected[split.test["user"], split.test["item"]] = 0
    np.testing.assert_array_equal(gathered(spread.without(split)), expected)


def test_the_distributed_lmf_gradient_equals_the_local_one(spread, local):
    from app.training.spark import grid

    cells, random = spread.cells(lambda data: data.interest), np.random.default_rng(1)
    margins = spread.margins(cells)
    users, items = (counts > 0 for counts in Margins.of(local.interest).counts)
    climbs = grid.climber(cells, margins, 3.0), on_threads(3 * local.interest[users][:, items], 1)
    counts = margins.packed(1).counts
    vectors = [0.3 * random.standard_normal((len(side), 10), np.float32) for side in counts]
    assert all(len(grid._edges(side, 2)) == 3 for side in counts)

    def gradient(climb, half):
        steps = {}
        likelihood = climb(half, steps.__setitem__)
        return np.concatenate([steps[first] for first in sorted(steps)]), likelihood

    for side, negatives in [(USERS, 10**9), (ITEMS, 10**9), (USERS, 50), (ITEMS, 50)]:
        offsets = random.random(-(-len(counts[side]) // BAND))
        half = HalfRound(
            side, vectors[side], vectors[1 - side], Sampler(counts[1 - side], negatives), offsets
        )
        there, here = (gradient(climb, half) for climb in climbs)
        np.testing.assert_allclose(there[0], here[0], rtol=1e-4, atol=1e-4)
        assert there[1] == pytest.approx(here[1], rel=1e-5)


def test_the_rating_form_learns_beyond_the_biases_for_as_long_as_is_allowed(spread, local):
    from app.training.spark import mllib

    split = splits.at_random(local, 0.1)
    ratings = spread.without(split).cells(lambda data: data.ratings)
    model = mllib.fit_rating(
        spread,
        ratings,
        spread.margins(ratings),
        AlsRatingParams(factors=8, iterations=MAX_PLAIN_ITERATIONS),
        Run(),
    )
    baseline, test = Baseline.fit(split.train.ratings), split.test[~np.isnan(split.test["rating"])]
    np.testing.assert_allclose(model.offsets[:-1], baseline.mean + baseline.item_biases, atol=0.01)

    def error(rater):
        guesses = [
            rater.predict(split.train.history(row["user"]), np.array([row["item"]]))[0] for row in test
        ]
        return np.abs(guesses - test["rating"]).mean()

    assert error(model) < 0.8 * error(baseline)


def test_a_live_fold_in_gives_the_vector_that_mllib_trained(spread, local, tmp_path):
    from app.training.spark import cluster, mllib

    cells, progress = spread.cells(lambda data: data.interest), []
    params, run = AlsParams(factors=8, iterations=6), Run(on_progress=progress.append)
    cluster._checkpoint_in(cells.context, str(tmp_path))
    model = mllib.fit_ranking(cells, spread.margins(cells), params, run)
    assert list(tmp_path.rglob("part-*"))
    assert progress == sorted(progress)
    assert any(0.2 < done < 1 for done in progress)
    for user in range(10, 590, 40):
        vector, _ = model.fold_in(*model.factors.interest(local.history(user)))
        trained = model.factors.user_directions.vectors[user]
        np.testing.assert_allclose(
            vector / np.linalg.norm(vector), trained / np.linalg.norm(trained), atol=1e-3
        )
