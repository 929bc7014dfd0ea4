"""The model to beat: the same list for everyone, and the bias baseline for ratings."""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats
from app.engine.dataset import Dataset
from app.engine.model import Model, RankingModel
from app.engine.scores import NO_SCORES, DenseScores, Scores
from app.engine.solvers.baseline import Baseline
from app.engine.strengths import History
from app.engine.trending import Trending


@dataclass(frozen=True)
class Popularity(RankingModel):
    #: The number of users interested in each item, over all time.
    counts: Floats

    def score(self, history: History, trending: Trending) -> Scores:
        return DenseScores(self.counts, personal=False)

    def similar_items(self, item: int) -> Scores:
        return NO_SCORES

    def similar_users(self, history: History) -> Scores:
        return NO_SCORES


def popularity(data: Dataset) -> Model:
    counts = np.bincount(data.interest.indices, minlength=data.n_items)
    rating = Baseline.fit(data.ratings) if data.ratings.nnz else None
    return Model(Popularity(counts.astype(np.float32)), rating, data.meaning.scale, counts.astype(np.int32))
