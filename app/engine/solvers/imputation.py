"""Filling the gaps of a rating matrix by repeated truncated SVD, without ever forming the filled matrix.

With shrinkage this is soft-impute (Mazumder, Hastie and Tibshirani, 2010).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import sparse

from app.engine.arrays import Floats, Indexes
from app.engine.fitting import Run
from app.engine.kernels.threads import row_ranges
from app.engine.model import RatingModel
from app.engine.solvers.baseline import Baseline, with_values
from app.engine.solvers.low_rank import LowRank, Operator, power_step, random_start
from app.engine.solvers.neighbours import Space
from app.engine.strengths import History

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
            start = svd.short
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


@dataclass(frozen=True)
class Replay(RatingModel):
    """Puts a live history through the rounds, with the items' directions fixed.

    It serves where there is no shrinkage: stopping early is then all that keeps a row from fitting its noise.
    """

    baseline: Baseline
    #: Items × rank, with orthonormal columns; zero for an item without ratings.
    directions: Floats
    rounds: int
    #: The gaps start at the user's mean, and otherwise at the baseline.
    row_mean: bool
    #: The directions are of what the baseline leaves.
    biases: bool

    @cached_property
    def _projections(self) -> tuple[Floats, Floats]:
        """Of a row of ones, and of the items' baselines: every first guess is a sum of the two."""
        return self.directions.sum(axis=0), (self.baseline.mean + self.baseline.item_biases) @ self.directions

    def predict(self, history: History, items: Indexes) -> Floats:
        predicted, (rated, residuals) = (
            self.baseline.predict(history, items),
            self.baseline.history_residuals(history),
        )
        if not len(rated):
            return predicted
        (ones, baselines), expected = self._projections, self.baseline.predict(history, rated)
        ratings, own = residuals + expected, self.directions[rated]
        projected = baselines + self.baseline.user_bias(history) * ones
        row, guess = (ratings.mean() * ones, ratings.mean()) if self.row_mean else (projected, expected)
        row = row - self.biases * projected + (ratings - guess) @ own
        for _ in range(self.rounds - 1):
            row += (ratings - self.biases * expected - own @ row) @ own
        asked = self.directions.take(items, axis=0, mode="clip")
        known = (items < len(self.directions)) & asked.any(axis=1)
        return np.where(known, asked @ row + self.biases * predicted, predicted)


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
