"""Finding the rows of a sparse matrix that are most like a row: its own, or a live one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from scipy import sparse

from app.engine.arrays import Floats, Indexes, Offsets
from app.engine.fitting import Run
from app.engine.kernels import neighbours as kernels
from app.engine.kernels.threads import in_parallel, row_ranges
from app.engine.solvers.baseline import with_values

_ROUNDS = 8


@dataclass(frozen=True)
class SparseRows:
    """A sparse matrix in a form that a model can hold."""

    starts: Offsets
    indexes: Indexes
    values: Floats
    width: int

    @staticmethod
    def of(matrix: sparse.csr_array) -> "SparseRows":
        return SparseRows(
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int32, copy=False),
            matrix.data.astype(np.float32, copy=False),
            int(matrix.shape[1]),
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def arrays(self) -> kernels.Csr:
        return self.starts, self.indexes, self.values

    def combine(self, rows: Indexes, weights: Floats, shared: bool = False) -> Floats:
        """`weights @ matrix[rows]`, or the four sums of `add_rows`. Rows past the end count as empty."""
        sums, known = np.zeros(self.width * (4 if shared else 1), np.float32), rows < len(self)
        kernels.add_rows(self.arrays, rows[known], weights[known], sums, shared)
        return sums


@dataclass(frozen=True)
class Space:
    """Rows, held by column so that any row can be compared with them all.

    A similarity is `x·y / (√(size of x × size of y) + shrinkage)`, where a size is a count of entries. With
    `shared`, it is the cosine over the n entries that both have, times `n / (n + shrinkage)`.
    """

    columns: SparseRows
    roots: Floats
    shrinkage: float
    shared: bool

    @staticmethod
    def of(rows: sparse.csr_array, shrinkage: float, shared: bool = False) -> "Space":
        roots = np.sqrt(np.diff(rows.indptr).clip(1), dtype=np.float32)
        return Space(SparseRows.of(rows.T.tocsr()), roots, float(shrinkage), shared)

    def similarities(self, indexes: Indexes, values: Floats) -> Floats:
        """Of one row with each of those held."""
        sums, found = self.columns.combine(indexes, values, self.shared), np.empty_like(self.roots)
        kernels.finish(sums, max(1, len(indexes)) ** 0.5, self.roots, self.shrinkage, self.shared, found)
        return found

    def nearest(self, rows: sparse.csr_array, k: int, run: Run) -> SparseRows:
        """For each of the `rows` that this was made of, the `k` others of highest positive similarity."""
        arrays, size = SparseRows.of(rows).arrays, rows.shape[0]

        work = partial(
            kernels.nearest,
            arrays,
            self.columns.arrays,
            self.roots,
            self.shrinkage,
            self.shared,
            min(k, size),
        )
        return square_of(work, rows.indptr, run)


def square_of(
    work: Callable[[int, int], tuple[Indexes, Indexes, Floats]], costs: np.ndarray, run: Run
) -> SparseRows:
    """`work` gives the sizes, indexes and values of a range of rows. `costs` add up the rows' work, from zero."""
    step, parts = 8 * run.threads, []
    spans = row_ranges(costs, _ROUNDS * step, row_cost=50)
    for first in range(0, len(spans), step):
        parts += in_parallel(lambda span: work(*span), spans[first : first + step], run.threads)
        run.report(len(parts) / len(spans))
    counts, indexes, values = map(np.concatenate, zip(*parts, strict=True))
    return SparseRows(np.append(0, np.cumsum(counts, dtype=np.int64)), indexes, values, len(counts))


@dataclass(frozen=True)
class Weighting:
    """Makes a `Space` compare strengths by cosine, TF-IDF or BM25, as `implicit` defines them.

    Rows play the part of documents, and columns of words.
    """

    similarity: Literal["cosine", "tfidf", "bm25"]
    #: Of each column.
    idf: Floats
    mean_length: float
    k1: float
    b: float

    @staticmethod
    def of(
        rows: sparse.csr_array, column_sizes: np.ndarray, similarity: Literal["cosine", "tfidf", "bm25"],
        k1: float = 1.2, b: float = 0.75,
    ) -> "Weighting":  # fmt: skip
        count = int(np.count_nonzero(np.diff(rows.indptr)))
        # A column that is in nearly every row says little, but on a tiny site it may be all there is.
        idf = np.log(count / (1 + column_sizes)).clip(0.01).astype(np.float32)
        return Weighting(similarity, idf, float(rows.data.sum()) / count, k1, b)

    def matrix(self, rows: sparse.csr_array) -> sparse.csr_array:
        return with_values(rows, self.values(np.diff(rows.indptr), rows.indices, rows.data))

    def values(self, sizes: np.ndarray, indexes: Indexes, strengths: Floats) -> Floats:
        """The weights of consecutive rows of these sizes."""
        sizes = sizes[sizes > 0]
        firsts, gains = np.cumsum(sizes) - sizes, np.sqrt(sizes, dtype=np.float32)
        if self.similarity == "bm25":
            lengths = 1 - self.b + self.b * np.add.reduceat(strengths, firsts) / self.mean_length
            weights = strengths * (self.k1 + 1) / (np.repeat(self.k1 * lengths, sizes) + strengths)
            weights *= self.idf[indexes]
        else:
            weights = np.sqrt(strengths) * self.idf[indexes] if self.similarity == "tfidf" else strengths
            gains /= np.sqrt(np.add.reduceat(np.square(weights), firsts))
        scaled: Floats = np.repeat(gains, sizes)
        scaled *= weights
        return scaled
