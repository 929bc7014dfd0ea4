import numpy as np
import pytest

from app.domain.errors import TrainingError
from app.engine.algorithms.lmf import LmfParams, ascend, fit_ranking
from app.engine.arrays import events_from
from app.engine.dataset import Dataset
from app.engine.fitting import Run
from app.engine.solvers.climbing import on_threads
from app.engine.solvers.margins import Margins
from tests.engine.tastes import folded_in, liked, ndcg


def fitted(threads=1, **given):
    return fit_ranking(liked()[0], LmfParams(**given), Run(threads))


def test_the_rounds_end_where_the_papers_gradient_is_zero():
    confidence, run = 10 * liked()[0].interest[:60, :80], Run()
    confidence = confidence[confidence.sum(axis=1) > 0][:, confidence.sum(axis=0) > 0]
    users, items = ascend(
        Margins.of(confidence), on_threads(confidence, 1), 5.0, LmfParams(factors=3, iterations=1000), run
    )
    c, x, y = confidence.toarray(), users[:, :3], items[:, :3]
    s = x @ y.T + users[:, 3, None] + items[:, 4]
    pull = c - (1 + c) / (1 + np.exp(-s))
    for gradient in (pull @ y - 5 * x, pull.T @ x - 5 * y, pull.sum(axis=0), pull.sum(axis=1)):
        assert np.abs(gradient).max() < 0.1
    objective = np.sum(c * s - (1 + c) * np.logaddexp(0, s)) - 5 / 2 * (np.sum(x**2) + np.sum(y**2))
    assert run.losses[-1] == pytest.approx(-objective / confidence.nnz, rel=1e-3)


def test_a_folded_in_history_ranks_as_well_as_the_trained_vector():
    interest, model = liked()[0].interest, fitted()
    active, used = np.diff(interest.indptr) > 0, interest.sum(axis=0) > 0
    cells = model.confidence.alpha * interest[active][:, used]
    users, items = ascend(Margins.of(cells), on_threads(cells, 1), model.regularization, LmfParams(), Run())
    trained = np.full(interest.shape, -np.inf)
    trained[np.ix_(active, used)] = users @ items.T
    assert ndcg(folded_in(model)) > 0.97 * ndcg(trained)
    assert ndcg(folded_in(model)) > 1.5 * ndcg(interest.sum(axis=0))


def test_sampled_negatives_rank_about_as_well_as_all_of_them():
    assert ndcg(folded_in(fitted(negatives=100))) > 0.93 * ndcg(folded_in(fitted()))


def test_threads_do_not_change_the_model():
    one, three = (fitted(threads, negatives=50, iterations=3).factors.items for threads in (1, 3))
    np.testing.assert_array_equal(one.vectors, three.vectors)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"alpha": 5}, [5, 15]),
        ({"alpha": 5, "confidence": "log", "epsilon": 0.5}, 5 * np.log([3, 7])),
        ({}, [5, 15]),
    ],
)
def test_confidence(given, expected):
    data = Dataset.of(events_from([0, 1], [0, 1], quantities=[1, 7]))
    assert fit_ranking(data, LmfParams(**given), Run()).confidence.of(data.interest.data) == pytest.approx(
        expected
    )


def test_probabilities_balance_the_confidence_of_the_history():
    """At the best user bias, Σ (1 + c)·p = Σ c."""
    model = fitted(alpha=10)
    c = 10 * liked()[0].interest.toarray()
    chances = model.probabilities(folded_in(model))
    assert ((1 + c) * chances).sum(axis=1) == pytest.approx(c.sum(axis=1), rel=0.02, abs=1e-3)


def test_large_steps_with_many_factors_fail_with_the_remedy():
    with pytest.raises(TrainingError, match=r"diverged.*Lower `learning_rate`"):
        fitted(learning_rate=100, factors=256, iterations=5)
