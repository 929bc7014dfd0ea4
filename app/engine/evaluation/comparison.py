"""Algorithms side by side with popularity, on one split."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from app.domain.errors import InvalidError, TrainingError
from app.engine import soundness
from app.engine.dataset import Dataset
from app.engine.evaluation import splits
from app.engine.evaluation.measure import measure
from app.engine.evaluation.popularity import popularity
from app.engine.fitting import Run
from app.engine.recipe import Recipe, fit

#: Percentile ranks are taken on as many whole rankings as make up this many places.
_PLACES = 3_000_000


@dataclass(frozen=True)
class Result:
    algorithm: str
    metrics: dict[str, float] = field(default_factory=dict)
    #: The final fit alone, as in `Fitted`.
    fit_seconds: float | None = None
    #: Every parameter as it was used, and the loss after each iteration.
    params: dict[str, Any] = field(default_factory=dict)
    rating_params: dict[str, Any] = field(default_factory=dict)
    losses: dict[str, list[float]] = field(default_factory=dict)
    #: Why there is no model, if there is none.
    error: str | None = None


def split_of(data: Dataset, method: str | None, share: float | None, seed: int) -> splits.Split:
    """With no `method`: a replay, or a random holdout where the times don't allow one."""
    if not len(data.log.events):
        raise InvalidError("There are no events to evaluate on. Post or import some first.")
    if method == "random":
        split = splits.at_random(data, share or 0.2, seed)
    elif method == "time":
        split = splits.by_time(data, share or 0.2)
    else:
        split = splits.for_replay(data, share or 0.1, events=None)
    if len(split.test) and split.train.interest.nnz:
        return split
    if method is None:
        return split_of(data, "random", share, seed)
    if method == "random":
        raise InvalidError("Too few events show interest to hold some out. Post or import more first.")
    raise InvalidError(f"Too few events have distinct times for the {method} split. Use the random one.")


def compare(
    split: splits.Split, recipes: Sequence[Recipe], run: Run, budget: float, n: int, max_groups: int
) -> Iterator[Result]:
    """Popularity, then each recipe, which may tune for `budget` seconds. One model is held at a time."""
    whole_rankings = max(1, _PLACES // split.train.n_items)
    started = time.perf_counter()
    baseline = popularity(split.train)
    seconds = time.perf_counter() - started
    yield Result(
        "popularity", measure({"": baseline}, split, n, max_groups, whole_rankings)[""].summary(), seconds
    )

    def result_of(recipe: Recipe, part: Run) -> Result:
        fitted = fit(split.train, recipe, replace(part.part(0, 0.7), deadline=time.monotonic() + budget))
        soundness.check(fitted.model, split.train)
        tally = measure(
            {"": fitted.model}, split, n, max_groups, whole_rankings, part.part(0.7, 1).on_progress
        )[""]
        used = dict(fitted.recipe.params), dict(fitted.recipe.rating_params)
        return Result(recipe.algorithm, tally.summary(), fitted.seconds, *used, fitted.losses)

    for place, recipe in enumerate(recipes):
        try:
            yield result_of(recipe, run.part(place / len(recipes), (place + 1) / len(recipes)))
        except TrainingError as error:
            yield Result(recipe.algorithm, error=str(error))
