"""Alternating least squares on a GPU, through `implicit`."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from app.domain.errors import TrainingError
from app.engine.fitting import Run
from app.engine.solvers.least_squares import Objective, Solution
from app.engine.solvers.margins import ITEMS, USERS, cell_counts


def is_available() -> bool:
    return bool(find_spec("implicit") and import_module("implicit.gpu").HAS_CUDA)


def solver(**options: Any) -> Any:
    from implicit.gpu.als import AlternatingLeastSquares

    return AlternatingLeastSquares(**options)


def alternate(
    interest: sparse.csr_array, objective: Objective, factors: int, iterations: int, seed: int, run: Run
) -> Solution:
    """`implicit` knows only a constant penalty, and weight 1 for the pairs with no events."""
    from implicit.recommender_base import ModelFitError

    # Its confidence is alpha × value, not 1 + that; and on a GPU its `fit` leaves alpha out.
    confidence = sparse.csr_matrix(interest).sorted_indices()
    confidence.data = 1 + np.float32(objective.alpha or 0) * confidence.data
    with threadpool_limits(1, "blas"):  # As implicit advises.
        model = solver(
            factors=factors, regularization=objective.regularization, iterations=iterations,
            calculate_training_loss=True, random_state=seed,
        )  # fmt: skip
        try:
            model.fit(confidence, False, lambda done, _, loss: run.report((done + 1) / iterations, loss))
        except (ModelFitError, RuntimeError) as error:
            raise TrainingError(
                f"Training on the GPU failed: {error}. Try fewer `factors`, or the CPU."
            ) from None
    held = model.to_cpu() if hasattr(model, "to_cpu") else model
    # A row with no events may keep its random start.
    counts = cell_counts(interest)
    users = held.user_factors * (counts[USERS] > 0)[:, None]
    items = held.item_factors * (counts[ITEMS] > 0)[:, None]
    return Solution.of(users, items, objective, counts)
