"""Logistic matrix factorisation, beside the best of several settings of implicit's."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from implicit.cpu.lmf import LogisticMatrixFactorization
from scipy import sparse
from threadpoolctl import threadpool_limits

from app.engine.algorithms.lmf import LmfParams, fit_ranking
from app.engine.arrays import Floats, events_from
from app.engine.dataset import Dataset
from app.engine.evaluation.popularity import Popularity
from app.engine.evaluation.splits import Split, at_random
from app.engine.fitting import Run
from app.engine.scores import NO_SCORES, DenseScores, Scores
from app.engine.strengths import History
from app.engine.trending import Trending
from benchmarks.datasets import REAL, distinct_pairs
from benchmarks.harness import Bench, Row
from benchmarks.whole_fit import quality, whole_fit

#: The peer gets the best of these on the test pairs themselves, which can only flatter it.
PEER_SETTINGS = [
    {"factors": factors, "regularization": regularization, "learning_rate": rate}
    for factors, regularization, rate in product((10, 30), (0.6, 2, 5), (1.0, 0.3))
]


@dataclass(frozen=True)
class _Trained(Popularity):
    """The peer's trained vectors, behind the same ranker."""

    users: Floats
    items: Floats

    def score(self, history: History, trending: Trending) -> Scores:
        return DenseScores(self.items @ self.users[history.users[0]]) if len(history.users) else NO_SCORES


def _fit_peer(matrix: sparse.csr_matrix, threads: int, settings: dict[str, Any]) -> _Trained:
    model = LogisticMatrixFactorization(**settings, num_threads=threads, random_state=0)
    with threadpool_limits(1, "blas"):
        model.fit(matrix, show_progress=False)
    return _Trained(np.empty(0, np.float32), model.user_factors, model.item_factors)


def _compare(bench: Bench, name: str, split: Split) -> Iterator[Row]:
    def fit(**given: Any) -> Any:
        return fit_ranking(split.train, LmfParams(**given), Run(bench.threads))

    def ndcg(model: Any) -> float:
        return quality(split, ranking=model)["ndcg"]

    fit_peer = partial(_fit_peer, sparse.csr_matrix(split.train.interest).sorted_indices(), bench.threads)
    best, settings = max(
        ((ndcg(fit_peer(given)), given) for given in PEER_SETTINGS), key=lambda pair: pair[0]
    )
    peer_name = f"implicit LMF ({', '.join(f'{key} {value:g}' for key, value in settings.items())})"
    yield Row(f"`lmf` NDCG@10, static, {name}", ndcg(fit()), best, "", peer_name, at_least=1.15)

    # Our defaults, stopped at the first round that matches it.
    rounds = next((count for count in range(1, 31) if ndcg(fit(iterations=count)) >= best), None)
    ours, peer = bench.race(lambda: fit(iterations=rounds or 30), lambda: fit_peer(settings))
    work = f"`lmf`, time to the peer's best NDCG, {name}: {rounds or 'over 30'} rounds"
    yield Row(work, ours if rounds else np.inf, peer, "s", "implicit LMF", at_least=2)


def run(bench: Bench) -> Iterator[Row]:
    for name, read in REAL.items():
        pairs = distinct_pairs(read(bench.data))
        yield from _compare(bench, name, at_random(Dataset.of(events_from(pairs["user"], pairs["item"]))))
    yield from whole_fit(bench, "lmf")
