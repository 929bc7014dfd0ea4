"""The GPU adapter, with `implicit`'s CPU back end standing in for the device."""

import numpy as np
import pytest
from implicit.cpu.als import AlternatingLeastSquares

from app.domain.errors import InvalidError
from app.engine.algorithms.als import AlsParams, fit_ranking, ranking_objective
from app.engine.arrays import events_from
from app.engine.dataset import Dataset
from app.engine.fitting import Run
from app.engine.recipe import Recipe
from app.engine.solvers import gpu
from tests.support.shop import two_groups


@pytest.fixture
def solvers(monkeypatch):
    made = []
    monkeypatch.setattr(gpu, "is_available", lambda: True)
    monkeypatch.setattr(
        gpu, "solver", lambda **given: made.append(AlternatingLeastSquares(**given)) or made[-1]
    )
    return made


@pytest.mark.parametrize("given", [{}, {"alpha": 7, "regularization": 3}])
def test_it_solves_our_objective_and_folds_in_by_it(solvers, given):
    random = np.random.default_rng(0)
    users = random.integers(80, size=1200)
    data = Dataset.of(events_from(users, users % 4 * 12 + random.integers(16, size=1200)), 82, 55)
    run, params = Run(), AlsParams(device="cuda", factors=6, iterations=150, **given)
    model = fit_ranking(data, params, run)

    objective = ranking_objective(data.interest, AlsParams(frequency_scaling=0, **given))
    strengths, items = data.interest.toarray(), solvers[0].item_factors
    for user in range(0, 80, 9):
        weighted = items.T * (1 + objective.alpha * strengths[user])
        best = np.linalg.solve(
            weighted @ items + objective.regularization * np.eye(6), weighted @ (strengths[user] > 0)
        )
        np.testing.assert_allclose(items @ solvers[0].user_factors[user], items @ best, atol=0.01)
        vector, _ = model.fold_in(*model.factors.interest(data.history(user)))
        np.testing.assert_allclose(model.factors.items.vectors @ vector, items @ best, atol=0.01)
    assert model.factors.items.knows(np.arange(55)).tolist() == strengths.any(axis=0).tolist()
    assert len(run.losses) == 150
    assert run.losses[-1] < run.losses[0]


@pytest.mark.parametrize("given", [{"frequency_scaling": 0.5}, {"unobserved_weight": 0.1}])
def test_what_implicit_cannot_express_is_refused(solvers, given):
    with pytest.raises(InvalidError, match="device=cuda trains only with"):
        Recipe("als", {"device": "cuda", **given}).parsed()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_its_model_goes_live(solvers, api):
    api.events(*two_groups())
    assert api.train(algorithm="als", params={"device": "cuda"})["promoted"]
    assert solvers
    assert all(item.startswith("tool") for item in api.top("tool-fan-2", n=4))


@pytest.mark.skipif(gpu.is_available(), reason="this machine has a GPU")
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_without_a_gpu_the_request_is_refused(api):
    body = {"algorithm": "als", "params": {"device": "cuda"}}
    assert "needs an NVIDIA GPU" in api.refusal(422, "POST", "/v1/admin/retrain", body)
    assert api.claim() is None
