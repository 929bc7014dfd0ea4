"""`auto` with its defaults on random holdouts: the static test, Gowalla and ratings."""

from collections.abc import Iterator
from dataclasses import replace

from surprise import SVD

from app.engine.algorithms.auto.rating import AutoRatingParams, fit_rating, tune_rating
from app.engine.dataset import Dataset
from app.engine.evaluation.measure import measure
from app.engine.evaluation.popularity import popularity
from app.engine.evaluation.splits import Split, at_random
from app.engine.fitting import Run
from benchmarks import datasets
from benchmarks.auto import trained
from benchmarks.harness import Bench, Row
from benchmarks.knn import knn_baseline
from benchmarks.peers import surprise_rmse, trainset
from benchmarks.ranking_peers import static_peers, static_split
from benchmarks.whole_fit import quality


def run(bench: Bench) -> Iterator[Row]:
    for name, read in datasets.REAL.items():
        split = static_split(read(bench.data))
        peer, best = max(static_peers(split, bench.threads).items(), key=lambda pair: pair[1])
        ours = quality(split, ranking=trained(split, bench))["ndcg"]
        yield Row(f"`auto` static NDCG@10, {name}", ours, best, "", peer, at_least=1)
    yield _gowalla(bench)
    yield _ratings(bench)


def _gowalla(bench: Bench) -> Row:
    train, test = datasets.gowalla(bench.data)
    split = Split("random", Dataset.of(train), test)
    model = replace(popularity(split.train), ranking=trained(split, bench))
    recall = measure({"auto": model}, split, n=20)["auto"].summary()["recall"]
    return Row("`auto` Recall@20, Gowalla", recall, at_least=0.183)


def _ratings(bench: Bench) -> Row:
    split = at_random(Dataset.of(datasets.movielens(bench.data, ratings=True)))
    params = tune_rating(split.train, AutoRatingParams(), Run(bench.threads))
    ours = quality(split, rating=fit_rating(split.train, params, Run(bench.threads)))["rmse"]
    theirs = trainset(split.train.log.events)
    peers = {"KNNBaseline": knn_baseline(), "SVD": SVD(random_state=0)}
    best, name = min((surprise_rmse(peer.fit(theirs), split.test), name) for name, peer in peers.items())
    return Row("`auto` RMSE, ml-latest-small", ours, best, "", f"Surprise {name}", at_most=0.99)
