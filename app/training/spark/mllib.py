"""Both forms of `als` through MLlib, whose penalty on a vector is λ times its number of cells."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

import numpy as np
from pyspark import RDD, SparkContext
from pyspark.ml.recommendation import ALS
from pyspark.sql import DataFrame, SparkSession, functions

from app.engine.algorithms.als import AlsParams, AlsRanking, AlsRatingParams
from app.engine.arrays import Floats, Indexes
from app.engine.fitting import Run
from app.engine.solvers.baseline import Baseline, with_values
from app.engine.solvers.factors import FactorRating
from app.engine.solvers.least_squares import Objective, Solution
from app.engine.solvers.margins import ITEMS, Margins
from app.loops import repeating
from app.training.spark.spread import Cells, Spread

#: The defaults for this kind of penalty. Alpha is a share of what local training would take. The penalty is a
#: share of the mean weight of a pair; for ratings, of the noise, but no less than a share of a typical error.
_ALPHA_SHARE, _PENALTY_SHARE = 0.5, 0.1
_NOISE_SHARE, _ERROR_SHARE = 0.4, 0.05
_BIAS_ROUNDS = 4
_CELLS_A_ROW = 20_000


def fit_ranking(cells: RDD[Cells], margins: Margins, params: AlsParams, run: Run) -> AlsRanking:
    alpha, penalty = params.alpha, params.regularization
    if alpha is None:
        alpha = _ALPHA_SHARE * margins.density ** (-1 / 3) / margins.mean
    if penalty is None:
        penalty = _PENALTY_SHARE * (1 + alpha * margins.mean)
    objective = Objective(penalty, frequency_scaling=1, unobserved_weight=1, alpha=alpha, by_count=True)
    model = _alternate(cells, objective, params, run)
    users, items = (
        _collected(frame, len(counts), params.factors)
        for frame, counts in zip((model.userFactors, model.itemFactors), margins.counts, strict=True)
    )
    return AlsRanking.of(Solution.of(users, items, objective, margins.counts), params.factors)


def fit_rating(
    spread: Spread, ratings: RDD[Cells], margins: Margins, params: AlsRatingParams, run: Run
) -> FactorRating:
    """MLlib has no biases. So they are fitted first, and the vectors to what they leave unexplained."""
    mean, biases = margins.mean, None
    if params.biases:
        baseline = _baseline(ratings, margins, params.bias_regularization)
        ratings = ratings.map(lambda cells: Cells(cells.users, baseline.residuals(cells.matrix)))
        margins, biases = spread.margins(ratings), baseline.item_biases
    penalty = params.regularization
    if penalty is None:
        noise = margins.noise_floor / math.sqrt(margins.density * margins.nnz)
        # Above zero even where the biases explain everything, as MLlib's solver needs.
        penalty = max(_NOISE_SHARE * noise, _ERROR_SHARE * math.sqrt(margins.energy / margins.nnz), 1e-6)
    objective = Objective(penalty, frequency_scaling=1, by_count=True)
    model = _alternate(ratings, objective, params, run)
    items = _collected(model.itemFactors, len(margins.counts[ITEMS]), params.factors)
    shrinkage = params.bias_regularization if params.biases else None
    return FactorRating.of(items, replace(objective, bias_regularization=shrinkage), mean, biases)


def _baseline(ratings: RDD[Cells], margins: Margins, shrinkage: float) -> Baseline:
    """`Baseline.fit`, with the users' biases found where their ratings are."""
    counts = margins.counts[ITEMS]
    sums = margins.masses[ITEMS] - margins.mean * counts

    def given(users_part: Any) -> Baseline:
        biases = (sums - users_part) / np.maximum(counts + shrinkage, 1)
        return Baseline(margins.mean, biases.astype(np.float32), shrinkage)

    baseline = given(0)
    for _ in range(_BIAS_ROUNDS):
        baseline = given(ratings.map(partial(_raters_biases, baseline)).treeReduce(add))
    return baseline


def _raters_biases(baseline: Baseline, cells: Cells) -> Any:
    return baseline.user_biases(cells.matrix) @ with_values(cells.matrix, 1)


def _alternate(cells: RDD[Cells], objective: Objective, params: AlsParams | AlsRatingParams, run: Run) -> Any:
    schema = "user array<int>, item array<int>, rating array<float>"
    rows = SparkSession(cells.context).createDataFrame(cells.flatMap(_as_lists), schema, verifySchema=False)
    blocks = cells.getNumPartitions()
    estimator = ALS(
        rank=params.factors, maxIter=params.iterations, regParam=objective.regularization, seed=params.seed,
        implicitPrefs=objective.alpha is not None, alpha=objective.alpha or 0,
        numUserBlocks=blocks, numItemBlocks=blocks, checkpointInterval=5,
    )  # fmt: skip
    stages_a_round = 2 if objective.alpha is None else 4
    with _reporting(cells.context, stages_a_round * params.iterations + 8, run):
        return estimator.fit(rows.select(functions.inline(functions.arrays_zip(*rows.columns))))


def _as_lists(cells: Cells) -> Iterator[tuple[list[Any], ...]]:
    """Many cells to a row, for the JVM to take apart: a Python object for each would cost more than the fit."""
    columns = cells.triples()
    for first in range(0, cells.matrix.nnz, _CELLS_A_ROW):
        yield tuple(column[first : first + _CELLS_A_ROW].tolist() for column in columns)


@contextmanager
def _reporting(context: SparkContext, expected_stages: int, run: Run) -> Iterator[None]:
    """MLlib reports nothing, so the stages that are seen running stand for its progress."""
    tracker, seen = context.statusTracker(), set[int]()

    def look() -> None:
        seen.update(tracker.getActiveStageIds())
        run.report(min(len(seen) / expected_stages, 0.95))

    with repeating("progress", look, 0.1):
        yield
    run.report(1)


def _collected(frame: DataFrame, size: int, factors: int) -> Floats:
    vectors = np.zeros((size, factors), np.float32)
    for indexes, found in frame.rdd.mapPartitions(_as_arrays).toLocalIterator(prefetchPartitions=True):
        vectors[indexes] = found
    return vectors


def _as_arrays(rows: Iterable[Any]) -> Iterator[tuple[Indexes, Floats]]:
    if found := [(row.id, np.array(row.features, np.float32)) for row in rows]:
        indexes, vectors = zip(*found, strict=True)
        yield np.array(indexes, np.int32), np.array(vectors)
