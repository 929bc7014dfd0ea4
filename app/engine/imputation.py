"""Filling the gaps of a rating matrix by repeated truncated SVD, without ever forming the filled matrix.

With shrinkage this is soft-impute (Mazumder, Hastie and Tibshirani, 2010).
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import sparse

from app.engine.arrays import Floats, Indexes
from app.engine.baseline import with_values
from app.engine.fitting import Run
from app.engine.kernels.threads import row_ranges
from app.engine.low_rank import LowRank, Operator, power_step, random_start
from app.engine.neighbours import Space

#: Extra steps of subspace iteration in the first round, which has no earlier one to start from.
_WARM_UP = 2
_NEIGHBOURS, _NEIGHBOUR_SHRINKAGE, _NEIGHBOUR_DAMPING = 20, 100, 0.1
_RATINGS_A_PASS = 200_000
_PROBES = 2000


class Guess(NamedTuple):
    """What the gaps hold at first: the sum of some low-rank terms and of a few estimates."""

    terms: tuple[LowRank, ...] = ()
    #: In gaps only.
    estimates: sparse.csr_array | None = None


class Round(NamedTuple):
    fitted: LowRank
    #: The mean squared error on the ratings.
    loss: float
    #: How far the fill moved, on a fixed sample of cells.
    change: float


def impute(
    ratings: sparse.csr_array, guess: Guess, *, rank: int, shrinkage: float, momentum: bool, steps: int,
    seed: int, threads: int,
) -> Iterator[Round]:  # fmt: skip
    """Round after round, without end. Each takes `steps` of subspace iteration from where the last stopped.

    The filled matrix is the low-rank fill, plus the sparse matrix of what the ratings differ from it by.
    """
    places = with_values(ratings, np.arange(ratings.nnz, dtype=np.int32)).T.tocsr()
    random = np.random.default_rng(seed)
    probes = random.choice(places.indices, _PROBES), random.choice(ratings.indices, _PROBES)
    start, fill = random_start(ratings.shape, rank, seed), guess.terms
    errors, probed = ratings.data - sum(term.at(ratings, threads) for term in fill), _sum_at(fill, *probes)
    last: tuple[LowRank, Floats] | None = None
    for done in count():
        matrix = Operator(with_values(ratings, errors), with_values(places, errors[places.data]), fill)
        if not done and guess.estimates is not None:
            both = matrix.by_rows + guess.estimates
            matrix = Operator(both, both.T.tocsr(), fill)
        for _ in range(steps + (0 if done else _WARM_UP)):
            svd = power_step(matrix, start, threads)
            start = svd.scaled_right
        fitted = svd.truncated(rank, shrinkage)
        misses = ratings.data - fitted.at(ratings, threads)
        before, probed = probed, _sum_at((fitted,), *probes)
        yield Round(fitted, float(np.square(misses).mean()), float(np.linalg.norm(probed - before)))

        fill, errors = (fitted,), misses
        if momentum and last:  # Nesterov's: a round moves a sparse matrix only a little, so aim ahead.
            ahead = done / (done + 3)
            fill = fitted.times(1 + ahead), last[0].times(-ahead)
            errors = (1 + ahead) * misses - ahead * last[1]
        last = fitted, misses


def _sum_at(terms: tuple[LowRank, ...], rows: Indexes, columns: Indexes) -> Floats:
    values = (np.einsum("ij,ij->i", left[rows], right[columns]) for left, right in terms)
    return sum(values, np.zeros(len(rows), np.float32))


def neighbour_estimates(residuals: sparse.csr_array, run: Run) -> sparse.csr_array:
    """Item-based estimates for the gaps with the most evidence: at most as many as there are ratings."""
    by_item = residuals.T.tocsr()
    near = Space.of(by_item, _NEIGHBOUR_SHRINKAGE, shared=True).nearest(by_item, _NEIGHBOURS, run)
    similar = sparse.csr_array((near.values, near.indexes, near.starts), (near.width, near.width))
    parts = []
    for first, end in row_ranges(residuals.indptr, 1 + residuals.nnz // _RATINGS_A_PASS):
        rated = residuals[first:end]
        # One product gives two sums in the same places: of weighted residuals, and (imaginary) of weights.
        sums = with_values(rated, rated.data + 1j) @ similar
        gaps = (sums - sums * with_values(rated, 1)).tocoo()
        kept = np.argsort(-gaps.data.imag, kind="stable")[: rated.nnz]
        values = gaps.data.real[kept] / (gaps.data.imag[kept] + _NEIGHBOUR_DAMPING)
        cells = gaps.row[kept].astype(np.int32), gaps.col[kept].astype(np.int32)
        parts.append(sparse.csr_array((values, cells), rated.shape))
    return sparse.vstack(parts, format="csr")
