import numpy as np
import pytest

from app.engine.arrays import events_from
from app.engine.dataset import Dataset
from app.engine.solvers.baseline import SHRINKAGE, Baseline


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    users, items = np.divmod(rng.permutation(30 * 20)[:200], 20)
    ratings = np.clip(np.round(3 + users % 3 - items % 2 + rng.normal(size=200)), 0, 5)
    return Dataset.of(events_from(users, items, types=1, ratings=ratings), 32, 22)


def test_the_biases_solve_the_ridge_regression(data):
    model, cells = Baseline.fit(data.ratings), data.ratings.tocoo()
    design = np.hstack([np.eye(32)[cells.row], np.eye(22)[cells.col]])
    exact = np.linalg.solve(design.T @ design + SHRINKAGE * np.eye(54), design.T @ (cells.data - model.mean))
    np.testing.assert_allclose(model.user_biases(data.ratings), exact[:32], atol=1e-3)
    np.testing.assert_allclose(model.item_biases, exact[32:], atol=1e-3)


def test_a_live_history_gives_the_residuals_of_its_trained_row(data):
    model = Baseline.fit(data.ratings)
    residuals = model.residuals(data.ratings)
    for user in range(data.n_users):
        items, errors = model.history_residuals(data.history(user))
        np.testing.assert_allclose(errors, residuals.toarray()[user, items], atol=1e-5)


def test_an_unknown_user_and_item_get_the_mean(data):
    model = Baseline.fit(data.ratings)
    predicted = model.predict(data.history(31), np.array([21, 500], np.int32))
    assert predicted.dtype == np.float32
    np.testing.assert_allclose(predicted, data.ratings.data.mean(), rtol=1e-6)
