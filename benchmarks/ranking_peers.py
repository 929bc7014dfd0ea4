"""The peers of the static test, behind our own ranker so that everyone is scored alike.

A tuned peer gets the best of its settings on the test pairs themselves, which can only flatter it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

from app.engine.arrays import Events, Floats, events_from
from app.engine.dataset import Dataset
from app.engine.evaluation.splits import Split, at_random
from app.engine.model import RankingModel
from app.engine.scores import NO_SCORES, DenseScores, Scores
from app.engine.strengths import History
from app.engine.trending import Trending
from benchmarks.datasets import distinct_pairs
from benchmarks.whole_fit import quality

ALS_SETTINGS = [
    {"factors": factors, "regularization": regularization, "alpha": alpha}
    for factors, regularization, alpha in ((64, 60, 10), (128, 30, 4), (256, 30, 4), (256, 60, 10))
]
EASE_PENALTIES = (100, 200, 500)


@dataclass(frozen=True)
class Peer(RankingModel):
    """Scores for the users that it was trained on."""

    of_user: Callable[[int], Floats]

    def score(self, history: History, trending: Trending) -> Scores:
        return DenseScores(self.of_user(int(history.users[0]))) if len(history.users) else NO_SCORES

    def similar_items(self, item: int) -> Scores:
        return NO_SCORES

    def similar_users(self, history: History) -> Scores:
        return NO_SCORES


def static_split(events: Events) -> Split:
    """Times and values are dropped, and a random fifth of the pairs is held out."""
    pairs = distinct_pairs(events)
    return at_random(Dataset.of(events_from(pairs["user"], pairs["item"])))


def fit_als(data: Dataset, threads: int, **settings: Any) -> Any:
    model = AlternatingLeastSquares(**settings, num_threads=threads, random_state=0)
    model.fit(sparse.csr_matrix(data.interest).sorted_indices(), show_progress=False)
    return model


def als(data: Dataset, threads: int, **settings: Any) -> Peer:
    with threadpool_limits(1, "blas"):  # As implicit advises.
        model = fit_als(data, threads, **settings)
    return Peer(lambda user: model.item_factors @ model.user_factors[user])


def ease(data: Dataset, penalty: float) -> Peer:
    """EASE (Steck, 2019), exactly, in the dual form that inverts users × users in place of items × items."""
    matrix = data.interest.toarray()
    gram = matrix @ matrix.T + penalty * np.eye(len(matrix), dtype=np.float32)
    solved = linalg.cho_solve(linalg.cho_factor(gram), matrix)
    scores = np.ascontiguousarray(matrix - penalty * solved / (1 - np.einsum("ui,ui->i", matrix, solved)))
    return Peer(lambda user: scores[user])


def static_peers(split: Split, threads: int) -> dict[str, float]:
    """The NDCG@10 of each peer."""

    def ndcg(peer: Peer) -> float:
        return quality(split, ranking=peer)["ndcg"]

    return {
        "implicit ALS, default": ndcg(als(split.train, threads)),
        "implicit ALS, tuned": max(ndcg(als(split.train, threads, **given)) for given in ALS_SETTINGS),
        "EASE, tuned": max(ndcg(ease(split.train, penalty)) for penalty in EASE_PENALTIES),
    }
