import json
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from app.domain.errors import TrainingError
from app.engine.fitting import Run
from app.engine.solvers.least_squares import Objective, alternate

FACTORS = 5
OBJECTIVES = {
    "confidence": Objective(3, 0, 1, alpha=4),
    "confidence, scaled by frequency": Objective(0.1, 1, 0.3, alpha=2),
    "ratings, λ·n": Objective(0.1, 1),
    "ratings with unobserved cells": Objective(1, 0.5, 0.2),
    "ratings with biases": Objective(2, 0, 0, 3),
    "ratings with biases and unobserved cells": Objective(1, 0.5, 0.1, 3),
}


def problem():
    random = np.random.default_rng(0)
    values = (random.random((60, 40)) < 0.3) * random.uniform(0.5, 4, (60, 40))
    values[7], values[:, 3] = 0, 0
    return sparse.csr_array(values.astype(np.float32)), random.normal(size=(40, FACTORS)).astype(np.float32)


def loss_by_definition(matrix, objective, users, items):
    """Cell by cell. Users and items with no values play no part."""
    values = matrix.toarray()
    rows, columns = values.any(axis=1), values.any(axis=0)
    values, users, items = values[rows][:, columns], users[rows].astype(float), items[columns].astype(float)
    observed, products = values != 0, users[:, :FACTORS] @ items[:, :FACTORS].T
    weights = np.where(observed, 1 + (objective.alpha or 0) * values, objective.unobserved_weight)
    targets = values if objective.alpha is None else observed
    loss = sum(
        objective.regularization * weights.sum(axis=axis) ** objective.frequency_scaling @ squares.sum(axis=1)
        for axis, squares in ((1, users[:, :FACTORS] ** 2), (0, items[:, :FACTORS] ** 2))
    )
    if not objective.biased:
        return loss + (weights * (targets - products) ** 2).sum()
    errors = targets - products - users[:, FACTORS, None] - items[:, FACTORS]
    loss += objective.bias_regularization * ((users[:, FACTORS] ** 2).sum() + (items[:, FACTORS] ** 2).sum())
    return loss + (errors[observed] ** 2).sum() + objective.unobserved_weight * (products**2).sum()


@pytest.mark.parametrize("name", OBJECTIVES)
def test_the_reported_loss_is_true_and_falls_to_a_minimum(name):
    (matrix, start), objective, run = problem(), OBJECTIVES[name], Run()
    users, items, *_ = alternate(matrix, objective, start, 60, run)
    least = loss_by_definition(matrix, objective, users, items)
    assert run.losses[-1] * matrix.nnz == pytest.approx(least, rel=1e-4)
    assert np.diff(run.losses).max() < 1e-5
    assert not users[7].any()
    assert not items[3].any()
    for side in (users, items):
        for factor in (0.98, 1.02):
            changed = [vectors * factor if vectors is side else vectors for vectors in (users, items)]
            assert loss_by_definition(matrix, objective, *changed) > least


def test_any_number_of_threads_gives_the_same_vectors():
    matrix, start = problem()
    one, three = (alternate(matrix, OBJECTIVES["confidence"], start, 3, Run(threads)) for threads in (1, 3))
    np.testing.assert_array_equal(one.items, three.items)


@pytest.mark.parametrize("objective", [Objective(0), Objective(0, 0, 1, alpha=5), Objective(0, 0, 0, 0)])
def test_no_penalty_and_more_factors_than_values_still_fits(objective):
    matrix, run = problem()[0], Run()
    start = np.random.default_rng(0).normal(size=(40, 60)).astype(np.float32)
    assert np.isfinite(alternate(matrix, objective, start, 40, run).items).all()
    assert run.losses[-1] < 0.01


@pytest.mark.filterwarnings("error")
def test_overflow_is_an_error_with_a_remedy():
    matrix, start = problem()
    with pytest.raises(TrainingError, match="Raise `regularization`"):
        alternate(matrix * 1e30, Objective(1), start, 3, Run(2))


def fingerprint():
    from app.engine.solvers.table import Table

    (matrix, start), run = problem(), Run()
    users, items, *_ = alternate(matrix, OBJECTIVES["confidence"], start, 5, run)
    found = Table.of(items, np.ones(40)).dot(users[0]).best(np.ones(40, bool), 5)
    return [*run.losses, *found[0].tolist(), *found[1].tolist()]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_a_processor_with_narrow_registers_gives_the_same_answers():
    code = f"import runpy; print(runpy.run_path({__file__!r})['fingerprint']())"
    narrow = {**os.environ, "NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
    printed = subprocess.run([sys.executable, "-c", code], env=narrow, capture_output=True, check=True).stdout
    assert json.loads(printed) == pytest.approx(fingerprint(), rel=1e-3)
