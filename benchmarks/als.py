"""The ALS fit, beside `implicit` and irspack: the same objective, iterations and threads."""

from collections.abc import Iterator
from typing import Any

from implicit.cpu._als import calculate_loss
from implicit.cpu.als import AlternatingLeastSquares
from irspack import IALSRecommender
from scipy import sparse
from threadpoolctl import threadpool_limits

from app.engine.algorithms.als import AlsParams, fit_ranking
from app.engine.dataset import Dataset
from app.engine.fitting import Run
from benchmarks.datasets import REAL, large
from benchmarks.harness import Bench, Row
from benchmarks.ranking_peers import als, static_split
from benchmarks.whole_fit import quality, whole_fit

#: Few iterations keep the peers' runs short. They count against us, as our time includes building the tables.
ITERATIONS, ALPHA, REGULARIZATION = 5, 9, 100


def run(bench: Bench) -> Iterator[Row]:
    yield from whole_fit(bench, "als", at_most=1.5)
    data = Dataset.of(large(bench.scale))
    for factors, at_least in ((64, 5), (128, 3)):
        yield from _fits(bench, data, factors, at_least)
    for title in ("ml-latest-small", "lastfm-2k"):
        split = static_split(REAL[title](bench.data))
        rankings = fit_ranking(split.train, AlsParams(), Run(bench.threads)), als(split.train, bench.threads)
        ours, peer = (quality(split, ranking=ranking)["ndcg"] for ranking in rankings)
        yield Row(f"`als` NDCG@10 with defaults, static, {title}", ours, peer, "", "implicit", at_least=1.15)


def _fits(bench: Bench, data: Dataset, factors: int, at_least: float) -> Iterator[Row]:
    strengths = sparse.csr_matrix(data.interest).sorted_indices()
    confidences, extra = strengths * (1 + ALPHA), strengths * ALPHA  # Every strength is 1.
    params = AlsParams(factors=factors, iterations=ITERATIONS, alpha=ALPHA, regularization=REGULARIZATION)
    own, vectors = Run(bench.threads), dict[str, Any]()

    def with_implicit() -> None:
        with threadpool_limits(1, "blas"):  # As its documentation asks.
            model = AlternatingLeastSquares(
                factors, REGULARIZATION, iterations=ITERATIONS, num_threads=bench.threads, random_state=0
            )
            model.fit(confidences, show_progress=False)
        vectors["implicit"] = model.user_factors, model.item_factors

    def with_irspack() -> None:
        model = IALSRecommender(
            extra, factors, alpha0=1, reg=REGULARIZATION, nu=0, loss_type="ORIGINAL", n_threads=bench.threads
        )
        trainer = model._create_trainer()  # `learn` is this loop, with a progress bar on standard output.
        for _ in range(ITERATIONS):
            trainer.run_epoch()
        vectors["irspack"] = trainer.core_trainer.user.copy(), trainer.core_trainer.item.copy()

    ours, *others = bench.race(lambda: fit_ranking(data, params, own), with_implicit, with_irspack)
    seconds = dict(zip(vectors, others, strict=True))
    work = f"ALS fit, {factors} factors, {ITERATIONS} iterations"
    for name in seconds:
        yield Row(work, ours, seconds[name], "s", name, at_least=at_least)
    # `implicit` divides its loss by the weight of all cells; ours is for each observed cell.
    cells = data.n_users * data.n_items / strengths.nnz + ALPHA
    losses = {
        name: cells * calculate_loss(confidences, *sides, REGULARIZATION, bench.threads)
        for name, sides in vectors.items()
    }
    lowest = min(losses, key=losses.__getitem__)
    yield Row(f"{work}: loss", own.losses[-1], losses[lowest], "", lowest, at_most=1.005)
