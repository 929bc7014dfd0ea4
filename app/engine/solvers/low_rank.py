"""The truncated SVD of a matrix that is sparse plus low-rank, and is never formed."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from app.engine.arrays import Floats
from app.engine.kernels import products
from app.engine.kernels.threads import in_parallel, row_ranges
from app.engine.solvers.margins import Margins

#: Directions followed beyond the rank asked for, so that the last wanted ones settle too.
_OVERSAMPLING = 10
_CELLS_A_TASK = 40_000


def noise_floor(matrix: sparse.csr_array) -> float:
    """About the largest singular value that these entries would give if their signs were random."""
    return Margins.of(matrix).noise_floor


def _spans(matrix: sparse.csr_array) -> list[tuple[int, int]]:
    """The same on any number of threads, and so is the result."""
    return row_ranges(matrix.indptr, min(256, 1 + matrix.nnz // _CELLS_A_TASK), row_cost=10)


class LowRank(NamedTuple):
    """`left @ right.T`."""

    left: Floats
    right: Floats

    def at(self, cells: sparse.csr_array, threads: int) -> Floats:
        """The values in the places of `cells`."""
        values, (left, right) = np.empty(cells.nnz, np.float32), map(np.ascontiguousarray, self)
        arguments = cells.indptr, cells.indices, left, right, values
        in_parallel(lambda rows: products.dots_at(rows, *arguments), _spans(cells), threads)
        return values

    def times(self, factor: float) -> "LowRank":
        return LowRank(self.left * factor, self.right)


@dataclass(frozen=True)
class Operator:
    """A sparse matrix, given by rows and by columns, plus any number of low-rank terms."""

    by_rows: sparse.csr_array
    by_columns: sparse.csr_array
    terms: tuple[LowRank, ...] = ()

    def transposed(self) -> "Operator":
        return Operator(
            self.by_columns, self.by_rows, tuple(LowRank(right, left) for left, right in self.terms)
        )

    def multiply(self, dense: Floats, threads: int) -> Floats:
        matrix, dense = self.by_rows, np.ascontiguousarray(dense)
        product = np.zeros((matrix.shape[0], dense.shape[1]), np.float32)
        reduced = [(left, right.T @ dense) for left, right in self.terms]

        def work(span: tuple[int, int]) -> None:
            for left, right in reduced:
                product[slice(*span)] += left[slice(*span)] @ right
            products.add_product(span, matrix.indptr, matrix.indices, matrix.data, dense, product)

        in_parallel(work, _spans(matrix), threads)
        return product


class Svd(NamedTuple):
    """The matrix is about `left @ scaled_right.T`. The largest singular value comes first."""

    #: Orthonormal columns.
    left: Floats
    values: Floats
    #: The right singular vectors times their values, which needs no division by a value of zero.
    scaled_right: Floats

    def truncated(self, rank: int, shrinkage: float = 0.0, power: float = 1.0) -> LowRank:
        """The first `rank` terms, each value `s` made `(s − shrinkage) ** power`, half on either side.

        A term that shrinks to nothing, is only rounding, or lies beyond the matrix's size, is zeros.
        """
        values = self.values[:rank]
        alive = values > shrinkage + 1e-3 * values[0]
        roots = np.where(alive, np.abs(values - shrinkage) ** (power / 2), 0)
        sides = self.left[:, :rank] * roots, self.scaled_right[:, :rank] * (roots / (values + ~alive))
        return LowRank(*(np.pad(side, ((0, 0), (0, rank - len(values)))) for side in sides))


def random_start(shape: tuple[int, int], rank: int, seed: int) -> Floats:
    width = min(rank + _OVERSAMPLING, *shape)
    return np.random.default_rng(seed).standard_normal((shape[1], width), np.float32)


def power_step(matrix: Operator, start: Floats, threads: int) -> Svd:
    """One round of subspace iteration (Halko, Martinsson and Tropp, 2011).

    `start` is `random_start`, or `scaled_right` from the round before, for this matrix or one like it.
    The result is exact where `start` is as wide as the matrix's shorter side.
    """
    from scipy.linalg import qr

    with _libraries().limit(limits=1):  # BLAS's threads spin, and crawl on a busy machine. Ours wait.
        basis = qr(matrix.multiply(start, threads), mode="economic", overwrite_a=True, check_finite=False)[0]
        projected = matrix.transposed().multiply(basis, threads)
        squares, axes = np.linalg.eigh((projected.T @ projected).astype(np.float64))
        axes = axes[:, ::-1].astype(np.float32)
        return Svd(basis @ axes, np.sqrt(squares[::-1].clip(0)).astype(np.float32), projected @ axes)


@cache
def _libraries() -> ThreadpoolController:
    """Finding them is slow, so it is done once: after SciPy has loaded its own BLAS."""
    return ThreadpoolController()
