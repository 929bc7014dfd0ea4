"""SVD imputation, beside the same rounds on a dense matrix."""

from collections.abc import Iterator

import numpy as np
from sklearn.decomposition import TruncatedSVD

from app.engine.algorithms.svd import SvdRatingParams, fit_rating
from app.engine.arrays import Floats
from app.engine.dataset import Dataset
from app.engine.evaluation.splits import at_random
from app.engine.fitting import Run
from app.engine.solvers.baseline import Baseline
from app.engine.solvers.margins import Margins
from benchmarks.datasets import movielens
from benchmarks.harness import Bench, Row
from benchmarks.whole_fit import quality, whole_fit

ROUNDS = 20


def dense_fill(data: Dataset, factors: int) -> Floats:
    """Every prediction: the same baseline and shrinkage, with scikit-learn's SVD of the filled matrix."""
    baseline = Baseline.fit(data.ratings)
    residuals = baseline.residuals(data.ratings)
    cells, shrinkage = residuals.tocoo(), Margins.of(residuals).noise_floor
    fill = np.zeros(residuals.shape, np.float32)
    for _ in range(ROUNDS):
        fill[cells.coords] = cells.data
        svd = TruncatedSVD(factors, random_state=0)
        fill = svd.fit_transform(fill) * (1 - shrinkage / svd.singular_values_).clip(0) @ svd.components_
    predictions: Floats = (
        fill + baseline.item_biases + baseline.user_biases(data.ratings)[:, None] + baseline.mean
    )
    return predictions


def run(bench: Bench) -> Iterator[Row]:
    split = at_random(Dataset.of(movielens(bench.data, ratings=True)))
    train, test = split.train, split.test
    params = SvdRatingParams(iterations=ROUNDS, tolerance=0, momentum=False)
    ours, peer = bench.race(
        lambda: fit_rating(train, params, Run(bench.threads)), lambda: dense_fill(train, params.factors)
    )
    work = f"SVD imputation, ml-latest-small, rank {params.factors}, {ROUNDS} rounds"
    yield Row(work, ours, peer, "s", "dense TruncatedSVD", at_least=5)

    ours = quality(split, rating=fit_rating(train, params, Run(bench.threads)))["rmse"]
    predicted = dense_fill(train, params.factors)[test["user"], test["item"]].clip(*train.meaning.scale or ())
    peer = float(np.sqrt(np.mean(np.square(predicted - test["rating"]))))
    yield Row("The same: RMSE", ours, peer, "", "dense TruncatedSVD", at_most=1.005)
    yield from whole_fit(bench, "svd")
