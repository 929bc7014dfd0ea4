"""`auto` on the generated set: its time budget, its memory, and the cost of one list."""

import time
from collections.abc import Iterator

import numpy as np

from app.engine import promotion
from app.engine.activity import Activity
from app.engine.dataset import Dataset
from app.engine.fitting import Run
from app.engine.recipe import Recipe, fit
from benchmarks.datasets import large
from benchmarks.harness import Bench, Row, in_child

_BUDGET, _FIRST_BUDGET, _REQUESTS = 300, 3, 3000


def run(bench: Bench) -> Iterator[Row]:
    large(bench.scale)  # Generated here, so that the child only reads it.
    (first, whole, request), peak = in_child(_measure, bench)
    yield Row("`auto`, generated set: a first model, with its sizes cut for haste", first, unit="s")
    yield Row("`auto`, the same: tuning, trial and final fit of both forms", whole, unit="s", at_most=_BUDGET)
    yield Row("`auto`, the same: peak memory", peak, unit="GB", at_most=4)
    yield Row("`auto`, the same: scoring a random user and taking the top 10", request, unit="µs")


def _measure(bench: Bench) -> tuple[float, float, float]:
    data = Dataset.of(large(bench.scale, ratings=True))
    fit(data.where(data.log.events["user"] < 100), Recipe("auto"), Run(deadline=0))  # Loads the kernels.
    began = time.monotonic()
    fit(data, Recipe("auto"), Run(bench.threads, began + _FIRST_BUDGET))
    first, began = time.monotonic() - began, time.monotonic()
    outcome = promotion.train(data, Recipe("auto"), Run(bench.threads, began + _BUDGET), None, False)
    whole = time.monotonic() - began

    ranking, activity = outcome.fitted.model.ranking, Activity(data.log, data.meaning)
    users, eligible = (
        np.random.default_rng(0).integers(data.n_users, size=_REQUESTS),
        activity.trending.has_events(),
    )
    histories = [activity.history(user) for user in users.tolist()]

    def serve() -> None:
        for history in histories:
            ranking.score(history, activity.trending).best(eligible, 10)

    return first, whole, 1e6 * bench.race(serve, clock=time.thread_time)[0] / _REQUESTS
