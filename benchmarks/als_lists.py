"""Top-10 lists from an ALS model, one at a time and for every user, beside `implicit`'s `recommend`."""

import time
from collections.abc import Callable, Iterator
from statistics import median

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

from app.engine.activity import Activity
from app.engine.algorithms.als import AlsRanking
from app.engine.batch import top_lists
from app.engine.dataset import Dataset
from app.engine.fitting import Run
from app.engine.recipe import Recipe, fit
from app.engine.recommender import Recommender
from benchmarks.datasets import large
from benchmarks.harness import Bench, Row


def run(bench: Bench) -> Iterator[Row]:
    data = Dataset.of(large(bench.scale))
    model = fit(data, Recipe("als", {"factors": 64}), Run(bench.threads)).model
    ours, ranking = Recommender(Activity(data.log, data.meaning), model), model.ranking
    assert isinstance(ranking, AlsRanking)
    seen = sparse.csr_matrix(data.interest).sorted_indices()
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(64, num_threads=bench.threads)
    # The peer gets the same vectors, and its users ready made; we fold each one in from their events.
    peer.item_factors = ranking.factors.items.vectors
    peer.user_factors = ranking.fold_in_each(seen.indptr.astype(np.int64), seen.indices, seen.data)[0]
    users, eligible = np.arange(data.n_users, dtype=np.int32), np.ones(data.n_items, np.bool_)

    def with_implicit(blas_threads: int) -> object:
        with threadpool_limits(blas_threads, "blas"):
            return peer.recommend(users, seen)

    seconds, *peers = bench.race(
        lambda: top_lists(ours, eligible, users, 10, bench.threads),
        lambda: with_implicit(1),
        lambda: with_implicit(bench.threads),
    )
    rates = len(users) / seconds, len(users) / min(peers)
    yield Row("Top-10 for every user, `als`", *rates, "users/s", "implicit", at_least=2)

    sample = np.random.default_rng(0).choice(users, 2000).tolist()
    rows = {user: seen[user] for user in sample}
    with threadpool_limits(1, "blas"):
        own, other = bench.medians(
            lambda: _microseconds(lambda user: ours.top(user, 10), sample),
            lambda: _microseconds(lambda user: peer.recommend(user, rows[user]), sample),
        )
    yield Row("One top-10 in process, `als`, from the live history", own, other, "µs", "implicit")


def _microseconds(ask: Callable[[int], object], users: list[int]) -> float:
    times = []
    for user in users:
        started = time.perf_counter()
        ask(user)
        times.append(time.perf_counter() - started)
    return 1e6 * median(times)
