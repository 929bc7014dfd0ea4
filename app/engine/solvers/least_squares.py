"""The one weighted solver: alternating least squares, and the fold-in of a live history."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from app.domain.errors import TrainingError
from app.engine.arrays import Floats, Indexes, Offsets
from app.engine.fitting import Run
from app.engine.kernels import ridge
from app.engine.kernels.threads import in_parallel, row_ranges, serial_blas
from app.engine.kernels.vectors import Rows, aligned_zeros, as_rows

#: Training starts each row from its last solution, so a few steps keep up with an exact solver.
_TRAINING_STEPS = 2
_FOLD_IN_STEPS, _FOLD_IN_TOLERANCE = 200, 1e-4
_CELLS_A_TASK = 250_000
_OVERFLOW = "The factors overflowed. Raise `regularization`, lower `alpha`, or use a smaller rating scale."


@dataclass(frozen=True)
class Objective:
    """Σ weight × (target − user · item)² over all cells, plus a penalty on each vector's squared length."""

    regularization: float
    #: The penalty is `regularization` × the summed weight of the row's cells to this power (Rendle et al.,
    #: 2021). For ratings alone, 1 gives λ·n.
    frequency_scaling: float = 0.0
    #: The weight of a cell with no value. Its target is 0.
    unobserved_weight: float = 0.0
    #: The penalty on a squared bias; None for no biases. With them, `unobserved_weight` draws the product
    #: of the vectors to 0 in every cell, and leaves the biases alone.
    bias_regularization: float | None = None
    #: None: a value is a target of weight 1. Otherwise it is a strength: target 1, weight 1 + alpha × value.
    alpha: float | None = None
    #: A row's number of stored cells scales its penalty, in place of its summed weight, as in Spark's MLlib.
    by_count: bool = False

    @property
    def biased(self) -> bool:
        return self.bias_regularization is not None


@dataclass(frozen=True)
class Ridge:
    """Finds the best vector for a row, against the other side's vectors. The fields are `improve`'s."""

    shape: Floats
    terms: Floats

    @staticmethod
    def of(objective: Objective, gram: Floats, factors: int, count: int) -> tuple["Ridge", Floats]:
        """From the Gram matrix of `count` padded vectors, which must then be multiplied by the second result.

        With biases, the component after the factors holds 1 in those vectors, and the bias in a solution.
        """
        if not np.isfinite(gram).all():
            raise TrainingError(_OVERFLOW)
        axes, shape = np.eye(len(gram), dtype=np.float32), np.zeros((3, len(gram)), np.float32)
        squares, directions = np.linalg.eigh(gram[:factors, :factors].astype(np.float64))
        squares, axes[:factors, :factors] = squares[::-1].clip(0), directions[:, ::-1]
        unobserved = objective.unobserved_weight
        shape[ridge.SHARED, :factors], shape[ridge.SHARED, factors:] = unobserved * squares, 1
        shape[ridge.PENALISED, :factors], shape[ridge.SPREAD, :factors] = 1, squares / max(count, 1)
        if objective.biased:
            shape[ridge.SHARED, factors], shape[ridge.SPREAD, factors] = objective.bias_regularization, 1
        terms = [
            objective.alpha or 0, objective.alpha is None, 0 if objective.biased else unobserved, unobserved,
            unobserved * count, objective.regularization, objective.frequency_scaling, objective.by_count,
        ]  # fmt: skip
        return Ridge(shape, np.array(terms, np.float32)), axes

    def solve(self, fixed: Floats, starts: Offsets, columns: Indexes, values: Floats) -> Floats:
        """A vector for each sparse row; zero for an empty one."""
        solutions = np.zeros((len(starts) - 1, fixed.shape[1]), np.float32)
        ridge.improve(
            as_rows(solutions), starts, columns, values, as_rows(fixed), self.rows, self.terms,
            _FOLD_IN_STEPS, _FOLD_IN_TOLERANCE,
        )  # fmt: skip
        return solutions

    @cached_property
    def rows(self) -> Rows:
        return as_rows(self.shape)


class Solution(NamedTuple):
    """Padded vectors, turned for `ridge`. With biases, the component after the factors holds them."""

    users: Floats
    items: Floats
    #: Folds a user in against `items`.
    ridge: Ridge
    #: The number of cells of each user, and of each item.
    counts: tuple[np.ndarray, np.ndarray]

    @staticmethod
    def of(
        users: Floats, items: Floats, objective: Objective, counts: tuple[np.ndarray, np.ndarray]
    ) -> "Solution":
        """From plain vectors without biases that another solver fitted to `objective`."""
        padded, factors = aligned_zeros(*items.shape), items.shape[1]
        padded[:, :factors] = items
        solver, axes = Ridge.of(objective, padded.T @ padded, factors, int(items.any(axis=1).sum()))
        return Solution(users @ axes[:factors], padded @ axes, solver, counts)


def alternate(
    matrix: sparse.csr_array, objective: Objective, start: Floats, iterations: int, run: Run
) -> Solution:
    """Fits users × items from the items' vectors `start`, and reports the loss for each stored cell."""
    factors = start.shape[1]
    users, items = (_Side(side, factors, objective, run.threads) for side in (matrix, matrix.T.tocsr()))
    items.vectors[:, :factors] = start * (items.counts > 0)[:, None]
    with serial_blas(), np.errstate(all="ignore"):  # The threads are ours; overflow is caught below.
        items.gram = items.vectors.T @ items.vectors
        solver = users.improve(items, 2 * _TRAINING_STEPS)
        for iteration in range(iterations):
            items.improve(users, _TRAINING_STEPS)
            solver = users.improve(items, _TRAINING_STEPS)
            run.report((iteration + 1) / iterations, users.loss / matrix.nnz)
    return Solution(users.vectors, items.vectors, solver, (users.counts, items.counts))


class _Side:
    """The users or the items, while they are fitted."""

    def __init__(self, matrix: sparse.csr_array, factors: int, objective: Objective, threads: int) -> None:
        self._factors, self._objective, self._threads = factors, objective, threads
        self.starts = matrix.indptr.astype(np.int64)
        self._columns, self._values = matrix.indices.astype(np.int32, copy=False), matrix.data
        self.counts = np.diff(self.starts)
        self._count = int(np.count_nonzero(self.counts))
        # The same tasks on any number of threads, so that the sums come out the same.
        self._tasks = row_ranges(self.starts, min(256, 4 + matrix.nnz // _CELLS_A_TASK), row_cost=20)
        self.vectors = aligned_zeros(matrix.shape[0], factors + objective.biased)
        self.gram = np.zeros((self.vectors.shape[1],) * 2, np.float32)
        #: The penalties on this side's factors.
        self._penalty = 0.0
        #: The whole objective, as of this side's last improvement.
        self.loss = 0.0

    def improve(self, other: "_Side", steps: int) -> Ridge:
        objective, bias = self._objective, self._factors
        # Neither turning both sides alike, nor stretching one and shrinking the other, changes a prediction.
        # The first makes the Gram matrix diagonal. The second evens the penalties, as ALS would only slowly.
        stretch = (
            (self._penalty / other._penalty) ** 0.25 if min(self._penalty, other._penalty) > 1e-20 else 1.0
        )
        other._penalty *= stretch**2
        solver, axes = Ridge.of(objective, other.gram * stretch**2, self._factors, other._count)
        gains = np.where(np.arange(len(axes)) < self._factors, stretch, 1).astype(np.float32)
        theirs, ours = axes * gains, axes / gains
        in_parallel(lambda task: other._transform(theirs, *task), other._tasks, self._threads)
        if objective.biased:
            biases, other.vectors[:, bias] = other.vectors[:, bias].copy(), 1

        def solve(task: tuple[int, int]) -> tuple[float, float, Floats]:
            with np.errstate(all="ignore"):  # Overflow is caught below.
                vectors, starts = self._transform(ours, *task), self.starts[task[0] : task[1] + 1]
                columns, values = self._columns[starts[0] : starts[-1]], self._values[starts[0] : starts[-1]]
                losses = ridge.improve(
                    as_rows(vectors), starts - starts[0], columns,
                    values - biases.take(columns) if objective.biased else values, as_rows(other.vectors),
                    solver.rows, solver.terms, steps, 0.0,
                )  # fmt: skip
                return *losses, vectors.T @ vectors

        losses, penalties, grams = zip(*in_parallel(solve, self._tasks, self._threads), strict=True)
        self.loss, self._penalty, self.gram = (
            sum(losses) + other._penalty,
            sum(penalties),
            sum(grams[1:], grams[0]),
        )
        if objective.bias_regularization is not None:
            other.vectors[:, bias] = biases
            self.loss += objective.bias_regularization * float(other.gram[bias, bias])
        if not np.isfinite(self.loss):
            raise TrainingError(_OVERFLOW)
        return solver

    def _transform(self, matrix: Floats, first: int, end: int) -> Floats:
        vectors = self.vectors[first:end]
        vectors[:] = vectors @ matrix
        return vectors
