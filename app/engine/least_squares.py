"""The one weighted solver: alternating least squares, and the fold-in of a live history."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from app.domain.errors import TrainingError
from app.engine.arrays import Floats, Indexes
from app.engine.fitting import Run
from app.engine.kernels import ridge
from app.engine.kernels.threads import in_parallel, row_ranges


@dataclass(frozen=True)
class Objective:
    regularization: float
    frequency_scaling: float = 0.0
    unobserved_weight: float = 0.0
    bias_regularization: float | None = None

    def penalties(self, weight, count, n_columns):  # type: ignore[no-untyped-def]
        total = weight + self.unobserved_weight * (n_columns - count)
        return self.regularization * total**self.frequency_scaling + 1e-9

    def diagonal(self, vectors: Floats) -> tuple[Floats, Floats]:
        values, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
        return (self.unobserved_weight * values.clip(0)).astype(np.float32), axes.astype(np.float32)


@dataclass(frozen=True)
class Ridge:
    objective: Objective
    vectors: Floats
    diagonal: Floats
    n_known: int

    def solve(self, items: Indexes, weights: Floats, targets: Floats) -> Floats:
        o = self.objective
        own = self.diagonal + np.float32(o.penalties(float(weights.sum()), len(items), self.n_known))
        if o.bias_regularization is not None:
            own[-1] = o.bias_regularization + 1e-9
        x = np.zeros(len(own), np.float32)
        counted = o.unobserved_weight if o.bias_regularization is None else 0.0
        ridge.improve(x, self.vectors, items, weights, targets, counted, own, 100, 1e-5)
        return x


def alternate(
    matrix: sparse.csr_array,
    ratings: bool,
    o: Objective,
    users: Floats,
    items: Floats,
    iterations: int,
    run: Run,
) -> tuple[Floats, Floats]:
    biased = o.bias_regularization is not None
    k = users.shape[1] - biased
    sides, matrices = [users, items], [matrix, matrix.T.tocsr()]
    counts = [np.diff(m.indptr) for m in matrices]
    penalties = [
        o.penalties(counts[s] if ratings else matrices[s].sum(axis=1), counts[s], (counts[1 - s] > 0).sum())
        for s in (0, 1)
    ]
    ones = np.ones(matrix.nnz, np.float32)
    for s in (0, 1):
        sides[s][counts[s] == 0] = 0
    for iteration in range(iterations):
        for s in (1, 0):
            m, rows, fixed = matrices[s], sides[s], sides[1 - s]
            diagonal, axes = o.diagonal(fixed[:, :k])
            rows[:, :k], fixed[:, :k] = rows[:, :k] @ axes, fixed[:, :k] @ axes
            weights, targets = (ones, m.data) if ratings else (m.data, ones)
            penalised = np.ones(k + biased, np.float32)
            loss = penalties[1 - s] @ np.square(fixed[:, :k]).sum(axis=1)
            if biased:
                targets = targets - fixed[:, k][m.indices]
                loss += o.bias_regularization * np.square(fixed[:, k]).sum()
                fixed = fixed.copy()
                fixed[:, k], penalised[k] = 1, 0
                diagonal = np.append(diagonal, np.float32((o.bias_regularization or 0) + 1e-9))
            arguments = (
                fixed, m.indptr, m.indices, weights, targets, 0.0 if biased else o.unobserved_weight, diagonal,
                penalised, penalties[s].astype(np.float32), 3,
            )  # fmt: skip
            loss += sum(
                in_parallel(
                    lambda part: ridge.improve_rows(rows, *part, *arguments),  # noqa: B023
                    row_ranges(m.indptr, 8 * run.threads),
                    run.threads,
                )
            )
            if not np.isfinite(loss):
                raise TrainingError("ALS overflowed. Lower `alpha` or raise `regularization`.")
        run.report((iteration + 1) / iterations, loss / matrix.nnz)
    return users, items
