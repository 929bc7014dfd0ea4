"""What every factor model shares: tables of vectors, similar items and users, and predicted ratings."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.least_squares import Objective, Ridge
from app.engine.model import RankingModel, RatingModel
from app.engine.scores import NO_OPINION, NO_SCORES, DenseScores, Scores
from app.engine.strengths import History
from app.engine.trending import Trending

SHRINKAGE = 5


@dataclass(frozen=True)
class Table:
    """One vector and bias for each index."""

    vectors: Floats
    #: `NO_OPINION` for a row with no training events.
    biases: Floats

    @staticmethod
    def of(vectors: Floats, counts: Indexes, biases: Floats | None = None) -> "Table":
        known = np.where(counts > 0, 0 if biases is None else biases, NO_OPINION).astype(np.float32)
        return Table(np.ascontiguousarray(vectors * (counts > 0)[:, None], np.float32), known)

    @staticmethod
    def of_directions(vectors: Floats, counts: Indexes) -> "Table":
        norms = np.linalg.norm(vectors, axis=1)
        gains = np.sqrt(counts / (counts + SHRINKAGE)) / np.maximum(norms, 1e-30)
        return Table.of(vectors * gains[:, None].astype(np.float32), counts * (norms > 0))

    def knows(self, indexes: Indexes) -> np.ndarray:
        return DenseScores(self.biases).at(indexes) > NO_OPINION

    def dot(self, query: Floats, offset: float = 0.0) -> Scores:
        return DenseScores(self.vectors @ query.astype(np.float32) + self.biases + np.float32(offset))

    def cosine(self, query: Floats) -> Scores:
        norm = np.linalg.norm(query)
        return self.dot(query / norm) if norm > 0 else NO_SCORES


@dataclass(frozen=True)
class Factors:
    items: Table
    item_directions: Table
    user_directions: Table

    @staticmethod
    def of(matrix, users: Floats, items: Floats, item_biases: Floats | None = None) -> "Factors":  # type: ignore[no-untyped-def]
        counts = np.bincount(matrix.indices, minlength=len(items)).astype(np.int32)
        return Factors(
            Table.of(items, counts, item_biases),
            Table.of_directions(items, counts),
            Table.of_directions(users, np.diff(matrix.indptr)),
        )

    def interest(self, history: History) -> tuple[Indexes, Floats]:
        """The items of a history that show interest and were trained on, with their strengths."""
        keep = (history.strengths > 0) & self.items.knows(history.items)
        return history.items[keep], history.strengths[keep]


@dataclass(frozen=True)
class FactorRanking(RankingModel):
    factors: Factors

    @abstractmethod
    def fold_in(self, items: Indexes, strengths: Floats) -> tuple[Floats, float]:
        """A user's vector and bias. There is at least one item, and all were trained on."""

    def score(self, history: History, trending: Trending) -> Scores:
        items, strengths = self.factors.interest(history)
        return self.factors.items.dot(*self.fold_in(items, strengths)) if len(items) else NO_SCORES

    def similar_items(self, item: int) -> Scores:
        directions = self.factors.item_directions
        return directions.cosine(directions.vectors[item]) if item < len(directions.vectors) else NO_SCORES

    def similar_users(self, history: History) -> Scores:
        items, strengths = self.factors.interest(history)
        if not len(items):
            return NO_SCORES
        return self.factors.user_directions.cosine(self.fold_in(items, strengths)[0])


@dataclass(frozen=True)
class FactorRating(RatingModel):
    mean: float
    item_biases: Floats
    ridge: Ridge

    @staticmethod
    def of(
        vectors: Floats, objective: Objective, mean: float, item_biases: Floats | None = None
    ) -> "FactorRating":
        diagonal, axes = objective.diagonal(vectors)
        design, known = (vectors @ axes).astype(np.float32), vectors.any(axis=1)
        if objective.bias_regularization is not None:
            design = np.column_stack([design, np.ones(len(design), np.float32)])
            diagonal = np.append(diagonal, np.float32(0))
        offsets = np.where(known, 0, mean) if item_biases is None else mean + item_biases
        return FactorRating(
            mean, offsets.astype(np.float32), Ridge(objective, design, diagonal, int(known.sum()))
        )

    def predict(self, history: History, items: Indexes) -> Floats:
        n = len(self.item_biases)
        keep = ~np.isnan(history.ratings) & (history.items < n)
        rated, biased = history.items[keep], self.ridge.objective.bias_regularization is not None
        if not len(rated) and not biased:
            return np.full(len(items), self.mean, np.float32)
        x = self.ridge.solve(
            rated, np.ones(len(rated), np.float32), history.ratings[keep] - self.item_biases[rated]
        )
        found = np.full(len(items), self.mean + (x[-1] if biased else 0), np.float32)
        known = items[items < n]
        found[items < n] = self.item_biases[known] + self.ridge.vectors[known] @ x
        return found
