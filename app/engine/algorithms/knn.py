"""Nearest neighbours, by item or by user.

Items' neighbours are found at training. A user's are found on request from the live history, so nothing is
held for pairs of users.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field
from scipy import sparse

from app.engine.arrays import Floats, Indexes
from app.engine.dataset import Dataset
from app.engine.fitting import Algorithm, Form, Params, Run
from app.engine.kernels.neighbours import weighted_sums
from app.engine.kernels.threads import in_parallel
from app.engine.kernels.top import largest
from app.engine.model import RankingModel, RatingModel
from app.engine.scores import NO_OPINION, NO_SCORES, DenseScores, Scores, SparseScores
from app.engine.solvers.baseline import Baseline
from app.engine.solvers.neighbours import Space, SparseRows, Weighting
from app.engine.strengths import History
from app.engine.trending import Trending

#: What the rating form aims to keep by default, for all items together.
_CANDIDATES = 15_000_000


class KnnParams(Params):
    based_on: Literal["item", "user"] = Field("item", description="Whose neighbours make the list.")
    neighbors: int = Field(50, ge=1, le=5000, description="The neighbours of each item or user.")
    similarity: Literal["cosine", "tfidf", "bm25"] = Field("tfidf", description="How strengths are compared.")
    shrinkage: float = Field(10, ge=0, le=1e6, description="Discounts pairs with few events behind them.")
    k1: float = Field(1.2, ge=0, le=1000, description="BM25: how slowly a growing strength saturates.")
    b: float = Field(0.75, ge=0, le=1, description="BM25: how much popularity is discounted.")


class KnnRatingParams(Params):
    based_on: Literal["item", "user"] = Field("item", description="Whose neighbours' ratings are averaged.")
    neighbors: int = Field(40, ge=1, le=5000, description="The most similar with a rating are averaged.")
    similarity: Literal["baseline", "cosine", "pearson", "adjusted_cosine"] = Field(
        "baseline", description="How shared ratings are compared; baseline: less the bias baseline."
    )
    centering: Literal["baseline", "mean", "none"] = Field(
        "baseline", description="What is taken from each rating before averaging, and added back after."
    )
    shrinkage: float = Field(100, ge=0, le=1e6, description="n shared ratings count n / (n + shrinkage).")
    damping: float = Field(
        0.3, ge=0, le=1e6, description="With baseline centering, the baseline's own weight in the average."
    )
    candidates: int | None = Field(
        None, ge=1, le=100_000,
        description="Item-based: the similar items kept for each. Unset: 500, falling to 50 on a large catalog.",
    )  # fmt: skip


@dataclass(frozen=True)
class KnnRanking(RankingModel):
    #: Each item's neighbours.
    items: SparseRows
    users: Space
    weighting: Weighting
    neighbors: int
    #: Users × items, for the user-based form.
    strengths: SparseRows | None

    def score(self, history: History, trending: Trending) -> Scores:
        if self.strengths is None:
            liked = history.strengths > 0
            return _opinions(self.items.combine(history.items[liked], history.strengths[liked]))
        likeness = _without_self(self._user_likeness(history), history)
        users = largest(likeness, self.neighbors)
        return _opinions(self.strengths.combine(users, likeness[users]))

    def similar_items(self, item: int) -> Scores:
        if item >= len(self.items):
            return NO_SCORES
        own = slice(*self.items.starts[item : item + 2])
        return SparseScores(self.items.indexes[own], self._within_one(self.items.values[own]))

    def similar_users(self, history: History) -> Scores:
        return _opinions(self._within_one(self._user_likeness(history)))

    def _user_likeness(self, history: History) -> Floats:
        known = (history.strengths > 0) & (history.items < len(self.items))
        items = history.items[known]
        weights = self.weighting.values(np.array([len(items)]), items, history.strengths[known])
        return self.users.similarities(items, weights)

    def _within_one(self, likeness: Floats) -> Floats:
        """BM25 has no upper bound, so there it is a share of the highest."""
        return (
            likeness / likeness.max(initial=1) if self.weighting.similarity == "bm25" else likeness.clip(0, 1)
        )


def _opinions(values: Floats) -> Scores:
    reached = values > 0
    return DenseScores(np.where(reached, values, NO_OPINION)) if reached.any() else NO_SCORES


def _without_self(likeness: Floats, history: History) -> Floats:
    """A user's trained row would bring back events and ratings that have since been changed."""
    if len(history.users) and 0 <= history.users[0] < len(likeness):
        likeness[history.users[0]] = 0
    return likeness


def fit_ranking(data: Dataset, params: KnnParams, run: Run) -> KnnRanking:
    by_user = data.interest
    by_item = by_user.T.tocsr()

    def prepare(
        sides: tuple[sparse.csr_array, sparse.csr_array],
    ) -> tuple[Weighting, sparse.csr_array, Space]:
        rows, columns = sides
        weighting = Weighting.of(rows, np.diff(columns.indptr), params.similarity, params.k1, params.b)
        weighted = weighting.matrix(rows)
        return weighting, weighted, Space.of(weighted, params.shrinkage)

    (weighting, _, users), (_, weighted, items) = in_parallel(
        prepare, [(by_user, by_item), (by_item, by_user)], run.threads
    )
    strengths = SparseRows.of(by_user) if params.based_on == "user" else None
    return KnnRanking(
        items.nearest(weighted, params.neighbors, run), users, weighting, params.neighbors, strengths
    )


@dataclass(frozen=True)
class KnnRating(RatingModel):
    #: Answers where no neighbour does.
    baseline: Baseline
    #: Taken from each rating before averaging.
    centre: Baseline
    #: For each item: its similar items, or in the user-based form its users' centred ratings.
    rows: SparseRows
    neighbors: int
    damping: float
    #: For the user-based form: the users, and what was taken from their ratings before comparing them.
    users: tuple[Space, Baseline] | None = None

    def predict(self, history: History, items: Indexes) -> Floats:
        if self.users:
            space, compared = self.users
            dense = _without_self(space.similarities(*compared.history_residuals(history)), history)
        else:
            rated, residuals = self.centre.history_residuals(history)
            dense = np.full(len(self.rows), np.nan, np.float32)
            dense[rated] = residuals
        sums, weights = weighted_sums(self.rows.arrays, items, dense, self.neighbors, self.users is not None)
        predicted = self.baseline.predict(history, items)
        centres = self.centre.predict(history, items)
        found = weights > 0
        predicted[found] = centres[found] + sums[found] / (weights[found] + self.damping)
        return predicted


def fit_rating(data: Dataset, params: KnnRatingParams, run: Run) -> KnnRating:
    ratings, baseline = data.ratings, Baseline.fit(data.ratings)
    centres = _centres(ratings, baseline)
    own, other = ("item", "user") if params.based_on == "item" else ("user", "item")
    choices = {"cosine": "none", "pearson": own, "mean": own, "adjusted_cosine": other}
    compared, centre = (centres[choices.get(name, name)] for name in (params.similarity, params.centering))
    damping = params.damping if params.centering == "baseline" else 0
    residuals = compared.residuals(ratings)
    if params.based_on == "user":
        users = Space.of(residuals, params.shrinkage, shared=True)
        by_item = users.columns
        if centre is not compared:
            by_item = replace(by_item, values=centre.residuals(ratings).T.tocsr().data)
        return KnnRating(baseline, centre, by_item, params.neighbors, damping, (users, compared))
    rows = residuals.T.tocsr()
    candidates = params.candidates or min(500, max(50, _CANDIDATES // data.n_items))
    similar = Space.of(rows, params.shrinkage, shared=True).nearest(rows, candidates, run)
    return KnnRating(baseline, centre, similar, params.neighbors, damping)


def _centres(ratings: sparse.csr_array, baseline: Baseline) -> dict[str, Baseline]:
    """Each plain mean is a baseline too: with a user's bias shrunk away, or not shrunk at all."""
    nothing = Baseline(0.0, np.zeros(ratings.shape[1], np.float32), shrinkage=1e30)
    sums, counts = (np.bincount(ratings.indices, by, ratings.shape[1]) for by in (ratings.data, None))
    return {
        "baseline": baseline,
        "none": nothing,
        "user": replace(nothing, shrinkage=0.0),
        "item": replace(nothing, item_biases=(sums / counts.clip(1)).astype(np.float32)),
    }


KNN = Algorithm(
    "Nearest neighbours: the quickest to train, and the easiest to explain.",
    Form(KnnParams, fit_ranking),
    Form(KnnRatingParams, fit_rating),
)
