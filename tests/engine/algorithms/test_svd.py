import tracemalloc
from itertools import islice

import numpy as np
import pytest
from scipy import sparse

from app.engine.algorithms.svd import SvdParams, SvdRatingParams, fit_ranking, fit_rating, rounds
from app.engine.arrays import events_from
from app.engine.dataset import Dataset
from app.engine.fitting import Run
from app.engine.solvers.baseline import Baseline
from app.engine.solvers.imputation import neighbour_estimates
from app.engine.solvers.low_rank import Operator, power_step, random_start
from app.engine.solvers.margins import Margins
from tests.engine.tastes import folded_in, liked, ndcg, rated, rmse

_ = np.nan
WORKED = np.array(
    [
        [1, -1, 1, -1, 1, -1],
        [1, 1, _, -1, -1, -1],
        [_, 1, 1, -1, -1, _],
        [-1, -1, -1, 1, 1, 1],
        [-1, _, -1, 1, 1, 1],
    ]
)
TEXTBOOK = {"start": "row_mean", "biases": False, "momentum": False}


def data_of(table):
    cells = np.nonzero(~np.isnan(table))
    return Dataset.of(events_from(*cells, types=1, ratings=table[cells]))


def filled(data, count, shrinkage=0.0, **given):
    every = rounds(data.ratings, Baseline.fit(data.ratings), shrinkage, SvdRatingParams(**given), Run())
    left, right = next(islice(every, count - 1, None)).fitted
    return left @ right.T


@pytest.mark.parametrize(
    ("count", "gaps"), [(1, [0.5881, 0.4300, -0.4300, -0.2095]), (5, [1.0236, 0.9226, -0.9226, -0.8862])]
)
def test_the_worked_values(count, gaps):
    assert filled(data_of(WORKED), count, factors=2, **TEXTBOOK)[np.isnan(WORKED)] == pytest.approx(
        gaps, abs=1e-4
    )


@pytest.mark.parametrize("biases", [True, False])
@pytest.mark.parametrize("start", ["baseline", "row_mean", "neighbors"])
def test_the_rounds_equal_the_dense_method(start, biases):
    random = np.random.default_rng(0)
    table = np.where(random.random((40, 30)) < 0.5, rated()[1][:40, :30], np.nan)
    data = data_of(table)
    baseline = Baseline.fit(data.ratings)
    expected = baseline.mean + baseline.item_biases + baseline.user_biases(data.ratings)[:, None]
    guesses = {
        "baseline": expected,
        "row_mean": np.nanmean(table, axis=1, keepdims=True),
        "neighbors": expected + neighbour_estimates(baseline.residuals(data.ratings), Run()).toarray(),
    }
    dense = guesses[start] - biases * expected
    for _ in range(4):
        left, values, right = np.linalg.svd(np.where(np.isnan(table), dense, table - biases * expected))
        dense = left[:, :3] * (values[:3] - 0.5) @ right[:3]
    found = filled(data, 4, 0.5, factors=3, start=start, biases=biases, momentum=False, power_steps=8)
    np.testing.assert_allclose(found, dense, atol=2e-3)


def predictions(data, **given):
    model, items = fit_rating(data, SvdRatingParams(**given), Run()), np.arange(data.n_items, dtype=np.int32)
    return np.array([model.predict(data.history(user), items) for user in range(data.n_users)])


@pytest.mark.parametrize("biases", [True, False])
@pytest.mark.parametrize("start", ["baseline", "row_mean"])
def test_without_shrinkage_one_round_predicts_its_own_fill(start, biases):
    data, given = data_of(WORKED), {"factors": 2, "start": start, "biases": biases}
    baseline = Baseline.fit(data.ratings)
    expected = baseline.mean + baseline.item_biases + baseline.user_biases(data.ratings)[:, None]
    fill = filled(data, 1, **given) + biases * expected
    np.testing.assert_allclose(predictions(data, shrinkage=0, iterations=1, **given), fill, atol=1e-5)


def test_without_shrinkage_later_rounds_predict_as_well_as_their_fill():
    (data, stars), given = rated(), {"factors": 10, **TEXTBOOK}
    predicted = predictions(data, shrinkage=0, iterations=10, tolerance=0, **given)
    assert np.linalg.norm(predicted - stars) < 1.02 * np.linalg.norm(filled(data, 10, **given) - stars)


def test_momentum_settles_on_the_same_fill_sooner():
    def after(count, momentum):
        return filled(rated()[0], count, 20.0, factors=8, momentum=momentum)

    settled = after(150, False)
    np.testing.assert_allclose(after(150, True), settled, atol=5e-3)
    assert np.linalg.norm(after(15, True) - settled) < np.linalg.norm(after(15, False) - settled) / 2


def test_a_trained_users_predictions_are_the_settled_fill():
    data, given = data_of(WORKED), {"factors": 2, **TEXTBOOK}
    predicted = predictions(data, shrinkage=0.3, tolerance=0, **given)
    mean = np.nanmean(WORKED)
    np.testing.assert_allclose(predicted, mean + filled(data_of(WORKED - mean), 60, 0.3, **given), atol=2e-3)


def test_without_biases_sparse_ratings_are_not_drawn_towards_zero():
    train, stars = rated()
    few = train.where(np.arange(len(train.log.events)) % 12 == 0)
    assert predictions(few, biases=False).mean() == pytest.approx(stars.mean(), abs=0.05)


@pytest.mark.parametrize("shape", [(200, 12), (12, 200)])
def test_a_matrix_of_lower_rank_than_asked_for_is_found_exactly(shape):
    random = np.random.default_rng(0)
    dense = np.float32(random.normal(size=(shape[0], 3)) * [100, 10, 1] @ random.normal(size=(3, shape[1])))
    matrix, start = Operator(sparse.csr_array(dense), sparse.csr_array(dense.T)), random_start(shape, 40, 0)
    for _ in range(6):
        start = (svd := power_step(matrix, start, 1)).short
    left, right = svd.truncated(40)
    assert np.count_nonzero(left.any(axis=0)) == 3
    np.testing.assert_allclose(left @ right.T, dense, atol=0.02)


def test_neighbour_estimates_are_few_lie_in_gaps_and_point_the_right_way():
    train, stars = rated()
    baseline = Baseline.fit(train.ratings)
    estimates = neighbour_estimates(baseline.residuals(train.ratings), Run()).tocoo()
    truth = stars - baseline.item_biases - baseline.user_biases(train.ratings)[:, None]
    assert 0 < estimates.nnz <= train.ratings.nnz
    assert not train.ratings[estimates.coords].any()
    assert np.corrcoef(estimates.data, truth[estimates.coords])[0, 1] > 0.7


@pytest.mark.parametrize("start", ["baseline", "row_mean", "neighbors"])
def test_ratings_settle_and_beat_the_baseline(start):
    run = Run()
    model = fit_rating(rated()[0], SvdRatingParams(start=start), run)
    assert rmse(model) < 0.85 * rmse(Baseline.fit(rated()[0].ratings))
    assert 2 < len(run.losses) < SvdRatingParams().iterations


def test_the_filled_matrix_is_never_formed():
    random = np.random.default_rng(0)
    data = Dataset.of(
        events_from(*random.integers(20_000, size=(2, 40_000)), 0, 1, random.integers(1, 6, 40_000))
    )
    tracemalloc.start()
    fit_rating(data, SvdRatingParams(iterations=3, start="neighbors", biases=False), Run())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 / 2


def test_the_noise_floor_is_near_the_largest_singular_value_of_noise():
    random = np.random.default_rng(0)
    noise = random.normal(0, 3, (300, 200)) * (random.random((300, 200)) < 0.2)
    assert Margins.of(sparse.csr_array(noise)).noise_floor == pytest.approx(np.linalg.norm(noise, 2), rel=0.1)


def test_plain_scores_are_the_truncated_svd():
    params = SvdParams(factors=4, iterations=30, user_scaling=0, item_scaling=0, weighting=0)
    dense = liked()[0].interest.toarray()
    left, values, right = np.linalg.svd(dense)
    scores, known = (
        folded_in(fit_ranking(liked()[0], params, Run())),
        np.ix_(dense.any(axis=1), dense.any(axis=0)),
    )
    np.testing.assert_allclose(scores[known], (left[:, :4] * values[:4] @ right[:4])[known], atol=1e-3)


def test_lists_beat_popularity():
    train = liked()[0]
    assert ndcg(folded_in(fit_ranking(train, SvdParams(), Run()))) > 1.5 * ndcg(train.interest.sum(axis=0))
