"""From a recipe to a whole model, on events that are spread over a cluster."""

import time
from dataclasses import replace
from functools import partial
from operator import attrgetter

from pyspark import StorageLevel
from scipy import sparse

from app.domain.errors import TrainingError
from app.engine.algorithms import lmf
from app.engine.algorithms.als import AlsParams, AlsRatingParams
from app.engine.dataset import Dataset
from app.engine.evaluation.splits import Split
from app.engine.fitting import Params, Run
from app.engine.model import Model, RankingModel, RatingModel
from app.engine.recipe import NO_INTEREST, Fitted, Recipe
from app.engine.solvers.baseline import with_values
from app.training.spark import grid, mllib
from app.training.spark.spread import Spread


def fit(
    spread: Spread, split: Split | None, recipe: Recipe, run: Run, previous: Model | None = None
) -> Fitted:
    """With `spread` given, a `promotion.Fitter`. It always starts afresh, as MLlib can do no other."""
    started, (params, rating_params) = time.perf_counter(), recipe.parsed()
    spread, share = spread.without(split) if split else spread, 0.6 if spread.meaning.scale else 1.0
    ranking_run = run.part(0, share)
    ranking = _ranking(spread, params, ranking_run)
    rating = _rating(spread, rating_params, run.part(share, 1)) if spread.meaning.scale else None
    used = replace(recipe, params=params.model_dump(mode="json"))
    losses = {"ranking": ranking_run.losses}
    if rating:
        used, losses["rating"] = replace(used, rating_params=rating_params.model_dump(mode="json")), []
    model = Model(ranking, rating, spread.meaning.scale, spread.support())
    return Fitted(model, used, losses, time.perf_counter() - started)


def _ranking(spread: Spread, params: Params, run: Run) -> RankingModel:
    cells = spread.cells(partial(_interest, params))
    margins = spread.margins(cells)
    if not margins.nnz:
        raise TrainingError(NO_INTEREST)
    if isinstance(params, lmf.LmfParams):
        return lmf.fit_cells(margins, partial(grid.climber, cells, margins), params, run)
    assert isinstance(params, AlsParams)
    return mllib.fit_ranking(cells, margins, params, run)


def _interest(params: Params, data: Dataset) -> sparse.csr_array:
    if isinstance(params, lmf.LmfParams):
        return with_values(data.interest, lmf.Confidence.unscaled(params).of(data.interest.data))
    return data.interest


def _rating(spread: Spread, params: Params, run: Run) -> RatingModel | None:
    assert isinstance(params, AlsRatingParams)
    ratings = spread.cells(attrgetter("ratings")).persist(StorageLevel.MEMORY_AND_DISK)
    margins = spread.margins(ratings)
    model = mllib.fit_rating(spread, ratings, margins, params, run) if margins.nnz else None
    ratings.unpersist()
    return model
