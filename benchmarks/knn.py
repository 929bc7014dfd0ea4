"""Nearest neighbours, beside implicit's for lists and Surprise's for ratings."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse
from surprise import KNNBaseline

from app.engine.algorithms.knn import KnnParams, KnnRatingParams, fit_ranking, fit_rating
from app.engine.dataset import Dataset
from app.engine.evaluation.splits import Split, at_random
from app.engine.fitting import Run
from benchmarks.datasets import large, movielens
from benchmarks.harness import Bench, Row
from benchmarks.peers import surprise_rmse, trainset
from benchmarks.whole_fit import whole_fit


def knn_baseline(based_on: str = "item") -> Any:
    """Surprise's, with the similarity that its docs advise."""
    options = {"name": "pearson_baseline", "user_based": based_on == "user"}
    return KNNBaseline(sim_options=options, verbose=False)


def run(bench: Bench) -> Iterator[Row]:
    yield _item_fit(bench)
    split = at_random(Dataset.of(movielens(bench.data, ratings=True)))
    for based_on in ("item", "user"):
        yield from _ratings(bench, split, based_on)
    yield from whole_fit(bench, "knn")


def _item_fit(bench: Bench) -> Row:
    data = Dataset.of(large(bench.scale))
    matrix, params = (
        sparse.csr_matrix(data.interest).sorted_indices(),
        KnnParams(neighbors=100, similarity="cosine"),
    )
    with warnings.catch_warnings(action="ignore"):  # implicit warns of a conversion that it makes itself.
        ours, peer = bench.race(
            lambda: fit_ranking(data, params, Run(bench.threads)),
            lambda: CosineRecommender(100, bench.threads).fit(matrix, show_progress=False),
        )
    return Row(f"Item KNN fit, k = 100, {matrix.nnz:,} pairs", ours, peer, "s", "implicit cosine", at_least=3)


def _ratings(bench: Bench, split: Split, based_on: Any) -> Iterator[Row]:
    theirs, rmse = trainset(split.train.log.events), {}

    def ours() -> None:
        model = fit_rating(split.train, KnnRatingParams(based_on=based_on), Run(bench.threads))
        predicted = [
            model.predict(split.train.history(group["user"][0]), group["item"].copy())
            for group in np.split(split.test, split.group_starts()[1:-1])
        ]
        errors = np.concatenate(predicted).clip(*theirs.rating_scale) - split.test["rating"]
        rmse["ours"] = float(np.sqrt(np.mean(errors**2)))

    def peer() -> None:
        rmse["peer"] = surprise_rmse(knn_baseline(based_on).fit(theirs), split.test)

    work, name = f"Rating KNN, {based_on}-based, ml-latest-small", "Surprise KNNBaseline"
    our_time, peer_time = bench.race(ours, peer)
    yield Row(f"{work}: fit and predict", our_time, peer_time, "s", name, at_least=10)
    yield Row(f"{work}: RMSE", rmse["ours"], rmse["peer"], "", name)
