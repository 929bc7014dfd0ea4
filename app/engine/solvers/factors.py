"""What every factor model shares: lists from a folded-in history, similar items and users, and ratings."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask, Offsets
from app.engine.kernels import ridge, scan
from app.engine.kernels.vectors import aligned_zeros
from app.engine.model import Histories, RankingModel, RatingModel
from app.engine.scores import NO_OPINION, NO_SCORES, Scores
from app.engine.solvers.least_squares import Objective, Ridge
from app.engine.solvers.memo import Memo
from app.engine.solvers.table import Table
from app.engine.strengths import History
from app.engine.trending import Trending


@dataclass(frozen=True)
class Factors:
    items: Table
    item_directions: Table
    user_directions: Table

    @staticmethod
    def of(
        cells: tuple[np.ndarray, np.ndarray], users: Floats, items: Floats, item_biases: Floats | None = None
    ) -> "Factors":
        """`cells` count the pairs of each user, and of each item. Biases play no part in likeness."""
        user_counts, counts = (side.astype(np.int32) for side in cells)
        placed = counts * _placed(items)
        return Factors(
            Table.of(items, placed if item_biases is None else counts, item_biases),
            Table.of_directions(items, placed),
            Table.of_directions(users, user_counts * _placed(users)),
        )

    def interest(self, history: History) -> tuple[Indexes, Floats]:
        """The items of a history that show interest and were trained on, with their strengths."""
        starts = np.array([0, len(history.items)])
        return ridge.known_interest(starts, history.items, history.strengths, self.items.biases)[1:]


def _placed(vectors: Floats) -> Mask:
    """False where a fit shrank a vector to rounding noise, as it does to one with no link to the rest."""
    squares = np.einsum("ij,ij->i", vectors, vectors)
    placed: Mask = squares > 1e-12 * squares.max(initial=0)
    return placed


@dataclass(frozen=True)
class FactorRanking(RankingModel):
    """A model of this kind need only say how a history becomes a vector."""

    factors: Factors

    @abstractmethod
    def fold_in(self, items: Indexes, strengths: Floats) -> tuple[Floats, float]:
        """A user's vector and bias. There is at least one item, and all were trained on."""

    def fold_in_each(self, starts: Offsets, items: Indexes, strengths: Floats) -> tuple[Floats, Floats]:
        """`fold_in` of each sparse row that is not empty."""
        vectors = np.zeros((len(starts) - 1, self.factors.items.vectors.shape[1]), np.float32)
        biases = np.zeros(len(vectors), np.float32)
        for row, (first, end) in enumerate(pairwise(starts.tolist())):
            if end > first:
                vectors[row], biases[row] = self.fold_in(items[first:end], strengths[first:end])
        return vectors, biases

    def folded(self, items: Indexes, strengths: Floats) -> tuple[Floats, float]:
        """`fold_in`, remembered. Never write to the vector."""
        return self._memo(self.fold_in, items, strengths)

    @cached_property
    def _memo(self) -> Memo:
        return Memo(self.factors.items.vectors.shape[1])

    def score(self, history: History, trending: Trending) -> Scores:
        items, strengths = self.factors.interest(history)
        return self.factors.items.dot(*self.folded(items, strengths)) if len(items) else NO_SCORES

    def best_for_each(
        self, histories: Histories, trending: Trending, eligible: Mask, indexes: Indexes, scores: Floats
    ) -> None:
        table, (starts, pairs, struck) = self.factors.items, histories
        interest = ridge.known_interest(starts, pairs.items, pairs.strengths, table.biases)
        vectors, biases = self.fold_in_each(*interest)
        biases[np.diff(interest[0]) == 0] = NO_OPINION
        scan.best_for_each(
            *table.arrays, vectors, biases, eligible, starts, pairs.items, struck, indexes, scores
        )

    def similar_items(self, item: int) -> Scores:
        directions = self.factors.item_directions
        return directions.cosine(directions.vectors[item]) if item < len(directions.vectors) else NO_SCORES

    def similar_users(self, history: History) -> Scores:
        items, strengths = self.factors.interest(history)
        if not len(items):
            return NO_SCORES
        return self.factors.user_directions.cosine(self.folded(items, strengths)[0])


@dataclass(frozen=True)
class FactorRating(RatingModel):
    """An item's offset + its vector · the user's, which a ridge regression finds from their live ratings."""

    mean: float
    #: Padded, and turned for `ridge`. With biases the component after the factors is 1. The last row of this
    #: and of `offsets` stands for every item that is newer than the model.
    vectors: Floats
    offsets: Floats
    ridge: Ridge
    factors: int
    #: Whether the vectors describe departures from the mean, so that a zero vector is a fair guess.
    centred: bool

    @staticmethod
    def of(
        vectors: Floats, objective: Objective, mean: float, item_biases: Floats | None = None
    ) -> "FactorRating":
        """An item with no ratings has a zero vector. Without `item_biases` the vectors give whole ratings."""
        (count, factors), rated = vectors.shape, vectors.any(axis=1)
        padded, offsets = aligned_zeros(count + 1, factors + objective.biased), np.full(count + 1, mean)
        padded[:count, :factors] = vectors
        solver, axes = Ridge.of(objective, padded.T @ padded, factors, int(rated.sum()))
        padded[:] = padded @ axes
        padded[:, factors : factors + objective.biased] = 1
        offsets[:count] = np.where(rated, 0, mean) if item_biases is None else mean + item_biases
        return FactorRating(
            mean, padded, offsets.astype(np.float32), solver, factors, item_biases is not None
        )

    def predict(self, history: History, items: Indexes) -> Floats:
        user, informed = self._memo(self._fold_in, history.items, history.ratings)
        if not informed:
            return np.full(len(items), self.mean, np.float32)
        items = np.minimum(items, len(self.offsets) - 1, dtype=np.int32)
        return scan.scores_at(self.vectors, self.offsets, user, 0.0, items)

    def _fold_in(self, items: Indexes, ratings: Floats) -> tuple[Floats, bool]:
        """The user's vector, and whether it says more than the mean does."""
        rows = ~np.isnan(ratings)
        rated = np.minimum(items[rows], len(self.offsets) - 1)
        targets = ratings[rows] - self.offsets[rated]
        user = self.ridge.solve(self.vectors, np.array([0, len(rated)]), rated, targets)
        return user[0], self.centred or bool(self.vectors[rated].any())

    @cached_property
    def _memo(self) -> Memo:
        return Memo(self.vectors.shape[1])
