import numpy as np
import pytest
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy import sparse

from app.domain.errors import TrainingError
from app.engine.algorithms.sgd import BprParams, SgdRatingParams, fit_ranking, fit_rating
from app.engine.fitting import Run
from app.engine.kernels.descent import CELL, shuffle
from app.engine.solvers.baseline import Baseline
from app.engine.solvers.descent import Descent
from tests.engine.tastes import folded_in, liked, ndcg, rated, rmse


def test_the_worked_step():
    descent = Descent(sparse.csr_array(np.float32([[3]])), np.zeros(1, bool), factors=2, seed=0, threads=1)
    descent.users[0, :2], descent.items[0, :2] = (0.5756, 1.4534), (-1.1078, 0.8972)
    squared_error = descent.sweep(False, rate=0.05, penalty=0.01)
    assert squared_error**0.5 == pytest.approx(2.3337, abs=1e-4)
    assert descent.users[0, :2] == pytest.approx([0.4461, 1.5574], abs=1e-4)
    assert descent.items[0, :2] == pytest.approx([-1.0401, 1.0663], abs=1e-4)


def test_a_sweep_meets_each_of_its_ratings_once():
    values = rated()[0].ratings
    held = np.arange(values.nnz) % 7 == 0
    descent = Descent(values, held, factors=63, seed=0, threads=2)
    squares = np.square(values.data - (descent.users @ descent.items.T)[values.tocoo().coords])
    assert descent.sweep(True) == pytest.approx(squares[held].sum(), rel=1e-6)
    assert descent.sweep(False) == pytest.approx(squares[~held].sum(), rel=1e-6)


def test_every_order_is_about_as_likely():
    orders = []
    for seed in np.random.default_rng(0).integers(2**62, size=3000):
        cells = np.array([(place, place, place) for place in range(3)], CELL)
        shuffle(cells, seed)
        assert list(cells["user"]) == list(cells["item"]) == list(cells["value"])
        orders.append(cells["user"])
    assert np.unique(orders, axis=0, return_counts=True)[1] == pytest.approx([500] * 6, rel=0.15)


def test_threads_do_not_change_the_model():
    models = [fit_rating(rated()[0], SgdRatingParams(iterations=5), Run(threads)) for threads in (1, 3)]
    np.testing.assert_array_equal(models[0].vectors, models[1].vectors)
    np.testing.assert_array_equal(models[0].offsets, models[1].offsets)


@pytest.mark.parametrize("biases", [True, False])
def test_ratings_beat_the_baseline(biases):
    model = fit_rating(rated()[0], SgdRatingParams(biases=biases), Run())
    assert rmse(model) < 0.85 * rmse(Baseline.fit(rated()[0].ratings))


def losses_of(**given):
    run = Run()
    fit_rating(rated()[0], SgdRatingParams(**given), run)
    return run.losses


def test_it_stops_at_the_epoch_limit():
    losses = losses_of(iterations=7)
    assert len(losses) == 7
    assert losses == sorted(losses, reverse=True)


def test_it_stops_at_the_loss_threshold():
    losses = losses_of(loss_threshold=0.5, holdout=0)
    assert losses[-1] < 0.5 <= losses[-2]


def test_it_stops_when_the_held_out_error_stops_falling():
    assert len(losses_of(regularization=0, iterations=80)) < 50
    assert len(losses_of(regularization=0, iterations=80, holdout=0)) == 80


def test_a_fit_that_diverges_names_the_remedy():
    with pytest.raises(TrainingError, match=r"diverged.*Lower `learning_rate`"):
        fit_rating(rated()[0], SgdRatingParams(learning_rate=10), Run())
    with pytest.raises(TrainingError, match=r"diverged.*Lower `learning_rate`"):
        fit_ranking(liked()[0], BprParams(learning_rate=10), Run())


def test_a_folded_in_history_ranks_as_well_as_implicits_trained_vector():
    train, params, run = liked()[0], BprParams(iterations=100, popularity=0), Run()
    model = fit_ranking(train, params, run)
    oracle = BayesianPersonalizedRanking(
        params.factors, params.learning_rate, params.regularization, iterations=params.iterations,
        num_threads=1, random_state=params.seed,
    )  # fmt: skip
    oracle.fit(sparse.csr_matrix(train.interest, copy=True), show_progress=False)
    assert ndcg(folded_in(model)) > 0.95 * ndcg(oracle.user_factors @ oracle.item_factors.T)
    assert run.losses[-1] < run.losses[0] / 2


def test_popularity_improves_the_lists():
    default, without = (
        fit_ranking(liked()[0], BprParams(**given), Run()) for given in ({}, {"popularity": 0})
    )
    assert ndcg(folded_in(default)) > 1.1 * ndcg(folded_in(without))
