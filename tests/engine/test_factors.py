import numpy as np
import pytest

from app.engine.arrays import events_from
from app.engine.solvers.factors import FactorRating
from app.engine.solvers.least_squares import Objective
from app.engine.strengths import Meaning

WORKED_ITEMS = np.array([[0.3668, -0.3392], [-1.1078, 0.8972], [1.4593, 0.4528]], np.float32)


def rated(items, ratings):
    return Meaning(scale=(1, 5)).pairs(events_from(0, items, 0, 1, ratings))


@pytest.mark.parametrize(("unobserved_weight", "user"), [(1, (0.3152, 3.2962)), (0, (0.2364, 3.6039))])
def test_the_worked_example(unobserved_weight, user):
    model = FactorRating.of(WORKED_ITEMS, Objective(0.01, unobserved_weight=unobserved_weight), 2.5)
    predicted = model.predict(rated([1, 2], [3, 2]), np.arange(3, dtype=np.int32))
    assert np.linalg.lstsq(WORKED_ITEMS, predicted)[0] == pytest.approx(user, abs=1e-4)


@pytest.mark.parametrize("count", [1, 10, 3000])
def test_a_fold_in_is_the_ridge_regression_with_a_bias(count):
    random = np.random.default_rng(0)
    vectors, biases = random.normal(0, 0.3, (3000, 50)), random.normal(0, 0.3, 3000)
    model = FactorRating.of(vectors, Objective(0.05, 1, bias_regularization=2), 3.0, biases)
    stars, design = random.integers(1, 6, count), np.column_stack([vectors, np.ones(3000)])
    own, penalties = design[:count], np.diag([0.05 * count] * 50 + [2])
    user = np.linalg.solve(own.T @ own + penalties, own.T @ (stars - 3 - biases[:count]))
    predicted = model.predict(rated(np.arange(count), stars), np.arange(3001, dtype=np.int32))
    assert predicted == pytest.approx([*(3 + biases + design @ user), 3 + user[-1]], abs=2e-3)


def test_without_biases_the_mean_answers_for_whatever_is_unknown():
    model = FactorRating.of(np.vstack([WORKED_ITEMS, [0, 0]]), Objective(0.01), 2.5)
    assert list(model.predict(rated([1], [5]), np.array([3, 99], np.int32))) == [2.5, 2.5]
    for history in (rated([], []), rated([3, 99], [5, 5])):
        assert list(model.predict(history, np.arange(3, dtype=np.int32))) == [2.5] * 3
