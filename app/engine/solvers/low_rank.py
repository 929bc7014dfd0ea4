"""The truncated SVD of a matrix that is sparse plus low-rank, and is never formed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from app.engine.arrays import Floats
from app.engine.kernels import products
from app.engine.kernels.threads import in_parallel, row_ranges
from app.engine.kernels.vectors import LANES, aligned_zeros, as_rows

#: At least this many directions are followed beyond the rank asked for, so that the last wanted ones settle.
_OVERSAMPLING = 10
_CELLS_A_TASK = 40_000
#: A singular value below this share of the largest is only rounding.
_ROUNDING = 1e-3


def _spans(matrix: sparse.csr_array) -> list[tuple[int, int]]:
    """The same on any number of threads, and so is the result."""
    parts = 1 + (matrix.nnz + 10 * matrix.shape[0]) // _CELLS_A_TASK
    return row_ranges(matrix.indptr, min(256, parts), row_cost=10)


def _padded(dense: Floats) -> Floats:
    """With columns of zeros, up to a width that the kernels take."""
    extra = -dense.shape[1] % LANES
    return np.pad(dense, ((0, 0), (0, extra))) if extra else np.ascontiguousarray(dense)


def _times(tall: Floats, small: np.ndarray) -> Floats:
    """The product, padded, with its rows on cache lines."""
    product = aligned_zeros(len(tall), small.shape[1])
    return np.matmul(tall, _padded(small.astype(np.float32)), out=product)


class LowRank(NamedTuple):
    """`left @ right.T`."""

    left: Floats
    right: Floats

    def at(self, cells: sparse.csr_array, threads: int) -> Floats:
        """The values in the places of `cells`."""
        values, (left, right) = np.empty(cells.nnz, np.float32), (as_rows(_padded(side)) for side in self)

        def work(span: tuple[int, int]) -> None:
            products.dots_at(cells.indptr[span[0] :], cells.indices, left[slice(*span)], right, values)

        in_parallel(work, _spans(cells), threads)
        return values

    def times(self, factor: float) -> "LowRank":
        left, right = self
        return LowRank(left * factor, right) if len(left) < len(right) else LowRank(left, right * factor)

    def transposed(self) -> "LowRank":
        return LowRank(self.right, self.left)


def product(matrix: sparse.csr_array, dense: Floats, threads: int, terms: tuple[LowRank, ...] = ()) -> Floats:
    """`(matrix + Σ terms) @ dense`, for a padded `dense`."""
    found = aligned_zeros(matrix.shape[0], dense.shape[1])
    reduced = [(left, right.T @ dense) for left, right in terms]

    def work(span: tuple[int, int]) -> None:
        rows = found[slice(*span)]
        for left, right in reduced:
            rows += left[slice(*span)] @ right
        products.add_product(
            matrix.indptr[span[0] :], matrix.indices, matrix.data, as_rows(dense), as_rows(rows)
        )

    in_parallel(work, _spans(matrix), threads)
    return found


@dataclass(frozen=True)
class Operator:
    """A sparse matrix, given by rows and by columns, plus any number of low-rank terms."""

    by_rows: sparse.csr_array
    by_columns: sparse.csr_array
    terms: tuple[LowRank, ...] = ()

    def transposed(self) -> "Operator":
        return Operator(self.by_columns, self.by_rows, tuple(term.transposed() for term in self.terms))


class Svd(NamedTuple):
    """The singular values, largest first, and the singular vectors of the shorter side and of the longer."""

    values: Floats
    short: Floats
    #: The longer side's are `image @ turn`.
    image: Floats
    turn: np.ndarray
    #: Whether the rows are the shorter side.
    wide: bool

    def truncated(self, rank: int, shrinkage: float = 0.0, power: float = 1.0) -> LowRank:
        """The first `rank` terms, padded, each value `s` made `(s − shrinkage) ** power`, half on either side.

        A term that shrinks to nothing, is only rounding, or lies beyond the matrix's size, is zeros.
        """
        alive = self.values > shrinkage + _ROUNDING * self.values[0]
        roots = np.where(alive, np.abs(self.values - shrinkage) ** (power / 2), 0)
        kept = roots[:, None] * np.eye(len(roots), rank)
        tall = LowRank(_times(self.image, self.turn @ kept), _times(self.short, kept))
        return tall.transposed() if self.wide else tall


def random_start(shape: tuple[int, int], rank: int, seed: int) -> Floats:
    start = aligned_zeros(min(shape), min(rank + _OVERSAMPLING, *shape))
    return np.random.default_rng(seed).standard_normal(dtype=np.float32, out=start)


def power_step(matrix: Operator, start: Floats, threads: int) -> Svd:
    """One round of subspace iteration (Halko, Martinsson and Tropp, 2011).

    `start` is `random_start`, or `short` from the round before, for this matrix or one like it. The result is
    exact where `start` is as wide as the matrix's shorter side. All the dense work is done on that side: the
    image of `start` is made orthonormal through its Gram matrix, which is `start.T @ back`.
    """
    wide = matrix.by_rows.shape[0] < matrix.by_rows.shape[1]
    there, home = (matrix.transposed(), matrix) if wide else (matrix, matrix.transposed())
    image = product(there.by_rows, start, threads, there.terms)
    back = product(home.by_rows, image, threads, home.terms)
    squares, axes = _spectrum(start.T @ back)
    whitening = axes / np.sqrt(squares.clip(_ROUNDING**2 * squares[0] + 1e-30))
    projected = _times(back, whitening)
    squares, axes = _spectrum(projected.T @ projected)
    values = np.sqrt(squares)
    short = _times(projected, axes / values.clip(_ROUNDING * values[0] + 1e-15))
    return Svd(values.astype(np.float32), short, image, whitening @ axes, wide)


def _spectrum(gram: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues and eigenvectors, largest first. The upper triangle has the smaller rounding errors."""
    squares, axes = np.linalg.eigh(gram.astype(np.float64), "U")
    return squares[::-1].clip(0), axes[:, ::-1]
