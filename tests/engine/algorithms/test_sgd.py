import numpy as np
import pytest
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy import sparse

from app.domain.errors import TrainingError
from app.engine.algorithms.sgd import BprParams, SgdRatingParams, fit_ranking, fit_rating
from app.engine.fitting import Run
from app.engine.kernels import descent as kernels
from app.engine.kernels.descent import prefer, shuffle
from app.engine.kernels.vectors import as_rows
from app.engine.solvers.baseline import Baseline
from app.engine.solvers.descent import PairDescent, RatingDescent
from tests.engine.tastes import folded_in, liked, ndcg, rated, rmse


def test_the_worked_step():
    descent = RatingDescent(
        sparse.csr_array(np.float32([[3]])), np.zeros(1, bool), factors=2, seed=0, threads=1
    )
    descent.users[0, :2], descent.items[0, :2] = (0.5756, 1.4534), (-1.1078, 0.8972)
    squared_error = descent.sweep(False, rate=0.05, penalty=0.01)
    assert squared_error**0.5 == pytest.approx(2.3337, abs=1e-4)
    assert descent.users[0, :2] == pytest.approx([0.4461, 1.5574], abs=1e-4)
    assert descent.items[0, :2] == pytest.approx([-1.0401, 1.0663], abs=1e-4)


def test_a_sweep_meets_each_of_its_ratings_once():
    values = rated()[0].ratings
    held = np.arange(values.nnz) % 7 == 0
    descent = RatingDescent(values, held, factors=63, seed=0, threads=2)
    squares = np.square(values.data - (descent.users @ descent.items.T)[values.tocoo().coords])
    assert descent.sweep(True) == pytest.approx(squares[held].sum(), rel=1e-6)
    assert descent.sweep(False) == pytest.approx(squares[~held].sum(), rel=1e-6)


def test_every_order_is_about_as_likely():
    orders = []
    for seed in np.random.default_rng(0).integers(2**62, size=3000):
        rows = np.repeat(np.arange(3, dtype=np.int32), 3).reshape(3, 3)
        shuffle(rows, seed)
        assert (rows == rows[:, :1]).all()
        orders.append(rows[:, 0])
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


def test_a_pair_step_climbs_the_log_sigmoid_of_the_lead():
    users, items = np.zeros((1, 16), np.float32), np.zeros((2, 16), np.float32)
    users[0, :2], items[:, :2], biases = (0.5, -1), [(1, 2), (0.5, -0.5)], np.float32([0.3, -0.2])
    u, (v, w), b = users[0].copy(), items.copy(), biases.copy()
    pull, kept = 0.1 / (1 + np.exp(u @ (v - w) + b[0] - b[1])), 1 - 0.1 * 0.5
    assert prefer(np.int32([[0, 0, 1]]), as_rows(users), as_rows(items), biases, 0.1, 0.5) == 1
    np.testing.assert_allclose(users[0], kept * u + pull * (v - w), atol=3e-4)
    np.testing.assert_allclose(items, [kept * v + pull * u, kept * w - pull * u], atol=3e-4)
    np.testing.assert_allclose(biases, kept * b + [pull, -pull], atol=3e-4)


def many_pairs():
    """Enough for a grid of 4 × 4 blocks."""
    random = np.random.default_rng(0)
    return sparse.csr_array(np.float32(random.random((9000, 400)) < np.linspace(0, 0.1, 400)))


def test_rivals_are_drawn_by_popularity_from_what_the_user_lacks(monkeypatch):
    pairs, steps = many_pairs(), []
    monkeypatch.setattr(kernels, "prefer", lambda triples, *rest: steps.append(triples.copy()) or 0)
    descent = PairDescent(pairs, factors=4, seed=0, threads=1)
    descent.sweep(0.1, 0)
    assert len(steps) == 16
    for diagonal in range(0, 16, 4):  # These run at once.
        for columns in (slice(1), slice(1, 3)):
            touched = np.concatenate(
                [np.unique(block[:, columns]) for block in steps[diagonal : diagonal + 4]]
            )
            assert len(touched) == len(set(touched))
    users, items, rivals = np.concatenate(steps).T
    assert pairs[users, items].all()
    assert not pairs[users, rivals].any()
    assert len(set(zip(users, items, strict=True))) == len(users) > 0.9 * pairs.nnz
    assert np.corrcoef(np.bincount(rivals), pairs.sum(axis=0))[0, 1] > 0.98


def test_threads_do_not_change_the_lists():
    one, three = (PairDescent(many_pairs(), 4, 0, threads) for threads in (1, 3))
    assert one.sweep(0.1, 0.01) == three.sweep(0.1, 0.01)
    np.testing.assert_array_equal(one.items, three.items)


def test_a_folded_in_history_ranks_as_well_as_implicits_trained_vector():
    train, params, run = liked()[0], BprParams(iterations=100, popularity=0), Run()
    model = fit_ranking(train, params, run)
    oracle = BayesianPersonalizedRanking(
        params.factors, params.learning_rate / 2, params.regularization, iterations=params.iterations,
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
