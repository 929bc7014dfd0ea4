"""Every algorithm with its defaults on the public sets. `auto`, which tunes itself, has its own benchmark."""

from collections.abc import Iterator

from surprise import SVD

from app.engine.dataset import Dataset
from app.engine.evaluation.splits import at_random
from app.engine.fitting import Run
from app.engine.recipe import Recipe, fit
from benchmarks.datasets import REAL, movielens
from benchmarks.harness import Bench, Row
from benchmarks.knn import knn_baseline
from benchmarks.peers import surprise_rmse, trainset
from benchmarks.ranking_peers import static_peers, static_split
from benchmarks.whole_fit import quality

NAMES = ("als", "knn", "lmf", "sgd", "svd")
#: These must match Surprise's default SVD.
RATING_SPECIALISTS = ("als", "knn", "sgd")


def run(bench: Bench) -> Iterator[Row]:
    for title, read in REAL.items():
        split = static_split(read(bench.data))
        work, popular = f"NDCG@10, static, {title}", quality(split)["ndcg"]
        for name in NAMES:
            model = fit(split.train, Recipe(name), Run(bench.threads)).model
            ndcg = quality(split, ranking=model.ranking)["ndcg"]
            yield Row(f"{work}: `{name}`", ndcg, popular, "", "popularity", at_least=1.25)
        for name, ndcg in static_peers(split, bench.threads).items():
            yield Row(f"{work}: peer, {name}", ndcg, popular, "", "popularity")
    yield from _ratings(bench)


def _ratings(bench: Bench) -> Iterator[Row]:
    split = at_random(Dataset.of(movielens(bench.data, ratings=True)))
    work, baseline, theirs = "RMSE, ml-latest-small", quality(split)["rmse"], trainset(split.train.log.events)
    svd, knn = (surprise_rmse(peer.fit(theirs), split.test) for peer in (SVD(random_state=0), knn_baseline()))
    for name in NAMES:
        rating = fit(split.train, Recipe(name), Run(bench.threads)).model.rating
        assert rating
        rmse = quality(split, rating=rating)["rmse"]
        yield Row(f"{work}: `{name}`", rmse, baseline, "", "bias baseline", at_most=1)
        if name in RATING_SPECIALISTS:
            yield Row(f"{work}: `{name}`", rmse, svd, "", "Surprise SVD", at_most=1)
    yield Row(f"{work}: peer, Surprise KNNBaseline", knn, baseline, "", "bias baseline")
