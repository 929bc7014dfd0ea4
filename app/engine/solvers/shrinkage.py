"""A penalty for a factorisation that suits the data's size, density and scale.

A penalty λ on the vectors' squared lengths takes λ off each singular value, so patterns weaker than λ vanish.
The right λ is thus a share of the largest singular value that noise alone would give.
"""

import numpy as np
from scipy import sparse

from app.engine.solvers.baseline import with_values
from app.engine.solvers.least_squares import Objective


class Spectrum:
    """Estimates of the singular values that an objective's penalty acts on."""

    def __init__(self, matrix: sparse.csr_array, objective: Objective) -> None:
        """The matrix holds strengths or, for ratings, what the biases leave unexplained."""
        self._matrix = matrix
        if objective.alpha is None:
            weights = with_values(matrix, 1)
        else:
            self._matrix = weights = with_values(matrix, 1 + np.float32(objective.alpha) * matrix.data)
        self._sizes = n_users, n_items = used(matrix)
        unobserved = objective.unobserved_weight
        beyond = with_values(matrix, weights.data - np.float32(unobserved))
        totals = (
            beyond @ np.ones(matrix.shape[1]) + unobserved * n_items,
            np.ones(matrix.shape[0]) @ beyond + unobserved * n_users,
        )
        self._rows, self._columns = (total.clip(1) ** (-objective.frequency_scaling / 2) for total in totals)

    @property
    def sparseness(self) -> float:
        """The vectors to be fitted for each stored cell."""
        return float(sum(self._sizes) / self._matrix.nnz)

    def noise(self) -> float:
        """The largest singular value of a random matrix of this shape and energy (Bai and Yin, 1988)."""
        squares = with_values(self._matrix, np.square(self._matrix.data, dtype=np.float64))
        energy = self._rows**2 @ (squares @ self._columns**2)
        return float(sum(np.sqrt(energy / size) for size in self._sizes))

    def strongest(self) -> float:
        """A lower bound on the largest singular value, for positive cells: one step of the power method."""
        left = self._rows * (self._matrix @ self._columns)
        right = self._columns * ((self._rows * left) @ self._matrix)
        return float(np.linalg.norm(right) / np.linalg.norm(left))


def used(matrix: sparse.csr_array) -> tuple[int, int]:
    """The numbers of rows and of columns that hold anything."""
    columns = np.zeros(matrix.shape[1], np.bool_)
    columns[matrix.indices] = True
    return int(np.count_nonzero(np.diff(matrix.indptr))), int(np.count_nonzero(columns))
