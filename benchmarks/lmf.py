"""Logistic matrix factorisation, beside the best of several settings of implicit's."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from implicit.cpu.lmf import LogisticMatrixFactorization
from scipy import sparse
from threadpoolctl import threadpool_limits

from app.engine.algorithms.lmf import LmfParams, fit_ranking
from app.engine.evaluation.splits import Split
from app.engine.fitting import Run
from benchmarks.datasets import REAL
from benchmarks.harness import Bench, Row
from benchmarks.ranking_peers import Peer, static_split
from benchmarks.whole_fit import quality, whole_fit

#: The peer gets the best of these on the test pairs themselves, which can only flatter it.
PEER_SETTINGS = [
    {"factors": factors, "regularization": regularization, "iterations": iterations}
    for factors, iterations in ((10, 30), (30, 30), (30, 100))
    for regularization in (0.6, 2, 5)
]


def _fit_peer(matrix: sparse.csr_matrix, threads: int, settings: dict[str, Any]) -> Peer:
    model = LogisticMatrixFactorization(**settings, num_threads=threads, random_state=0)
    with threadpool_limits(1, "blas"):
        model.fit(matrix, show_progress=False)
    return Peer(lambda user: model.item_factors @ model.user_factors[user])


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
    most = LmfParams().iterations
    rounds = next((count for count in range(1, most + 1) if ndcg(fit(iterations=count)) >= best), None)
    ours, peer = bench.race(lambda: fit(iterations=rounds or most), lambda: fit_peer(settings))
    work = f"`lmf`, time to the peer's best NDCG, {name}: round {rounds or 'not reached'}"
    yield Row(work, ours if rounds else np.inf, peer, "s", "implicit LMF", at_least=2)


def run(bench: Bench) -> Iterator[Row]:
    for name, read in REAL.items():
        yield from _compare(bench, name, static_split(read(bench.data)))
    yield from whole_fit(bench, "lmf")
