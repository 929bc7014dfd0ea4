"""From an algorithm's name and parameters to a whole model."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from app.domain.errors import InvalidError, TrainingError, describe
from app.engine.algorithms import ALGORITHMS
from app.engine.dataset import Dataset
from app.engine.fitting import Form, Params, Run
from app.engine.model import Model

NO_INTEREST = "No event shows interest in an item yet. Post or import some events first."


@dataclass(frozen=True)
class Recipe:
    """What was asked for. Parameters that are left out take their defaults, or are tuned."""

    algorithm: str
    params: Mapping[str, Any] = field(default_factory=dict)
    rating_params: Mapping[str, Any] = field(default_factory=dict)

    def parsed(self) -> tuple[Params, Params]:
        if self.algorithm not in ALGORITHMS:
            raise InvalidError(f"algorithm: must be one of {', '.join(ALGORITHMS)}")
        algorithm = ALGORITHMS[self.algorithm]
        return (
            _parse(algorithm.ranking, self.params, "params"),
            _parse(algorithm.rating, self.rating_params, "rating_params"),
        )


def _parse(form: Form[Any], given: Mapping[str, Any], name: str) -> Params:
    try:
        return form.params.model_validate(given)
    except ValidationError as error:
        known = ", ".join(form.params.model_fields)
        raise InvalidError(f"{describe(error.errors(), name)} (the parameters are {known})") from None


@dataclass(frozen=True)
class Fitted:
    model: Model
    #: Every parameter as it was used. Fitting this recipe again tunes nothing, unless ratings have appeared.
    recipe: Recipe
    #: By form: `ranking`, and `rating` where there is one.
    losses: dict[str, list[float]]
    #: The final fits alone, without tuning.
    seconds: float


def fit(data: Dataset, recipe: Recipe, run: Run, previous: Model | None = None) -> Fitted:
    """Fits the ranking form, and the rating form where there are ratings."""
    if not data.interest.nnz:
        raise TrainingError(NO_INTEREST)
    params, rating_params = recipe.parsed()
    algorithm = ALGORITHMS[recipe.algorithm]
    share = 0.6 if data.ratings.nnz else 1.0
    ranking_run = replace(
        run.part(0, share),
        deadline=time.monotonic() + share * run.seconds_left,
        previous=previous.ranking if previous else None,
    )
    rating_run = replace(run.part(share, 1), previous=previous.rating if previous else None)
    with threadpool_limits(run.threads):
        ranking, params, losses, seconds = _fit_form(algorithm.ranking, data, params, ranking_run)
        rating, curves = None, {"ranking": losses}
        used = replace(recipe, params=params.model_dump(mode="json"))
        if data.ratings.nnz:
            rating, rating_params, curves["rating"], more = _fit_form(
                algorithm.rating, data, rating_params, rating_run
            )
            used = replace(used, rating_params=rating_params.model_dump(mode="json"))
            seconds += more
    support = np.bincount(data.pairs.items, minlength=data.n_items).astype(np.int32)
    return Fitted(Model(ranking, rating, data.meaning.scale, support), used, curves, seconds)


def _fit_form(
    form: Form[Any], data: Dataset, params: Params, run: Run
) -> tuple[Any, Params, list[float], float]:
    if form.tune:
        params, run = form.tune(data, params, run.part(0, 0.7)), run.part(0.7, 1)
    started = time.perf_counter()
    return form.fit(data, params, run), params, run.losses, time.perf_counter() - started
