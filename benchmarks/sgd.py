"""SGD on ratings, beside Surprise's SVD."""

from collections.abc import Iterator

from surprise import SVD

from app.engine.algorithms.sgd import SgdRatingParams, fit_rating
from app.engine.dataset import Dataset
from app.engine.evaluation.splits import at_random
from app.engine.fitting import Run
from benchmarks.datasets import large, movielens
from benchmarks.harness import Bench, Row
from benchmarks.peers import surprise_rmse, trainset
from benchmarks.whole_fit import quality, whole_fit

SURPRISE_DEFAULTS = SgdRatingParams(
    factors=100, iterations=20, learning_rate=0.005, regularization=0.02, holdout=0
)


def run(bench: Bench) -> Iterator[Row]:
    data = Dataset.of(large(min(bench.scale, 0.1), ratings=True))
    theirs = trainset(data.log.events)
    ours, peer = bench.race(
        lambda: fit_rating(data, SURPRISE_DEFAULTS, Run(bench.threads)),
        lambda: SVD(random_state=0).fit(theirs),
    )
    work = f"SGD on {data.ratings.nnz:,} ratings, 100 factors, 20 epochs"
    yield Row(work, ours, peer, "s", "Surprise SVD", at_least=10)

    split = at_random(Dataset.of(movielens(bench.data, ratings=True)))
    peer = surprise_rmse(SVD(random_state=0).fit(trainset(split.train.log.events)), split.test)
    for name, params in (("Surprise's settings", SURPRISE_DEFAULTS), ("defaults", SgdRatingParams())):
        ours = quality(split, rating=fit_rating(split.train, params, Run(bench.threads)))["rmse"]
        at_most = 1 if name == "defaults" else None
        yield Row(f"`sgd` RMSE, ml-latest-small, {name}", ours, peer, "", "Surprise SVD", at_most=at_most)
    yield from whole_fit(bench, "sgd")
