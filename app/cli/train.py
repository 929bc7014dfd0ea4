"""Training from the command line."""

import signal
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import orjson
import typer

from app.cli.terminal import AsJson, open_database, print_json, progress_bar, validated
from app.domain.errors import InvalidError, TrainingError

if TYPE_CHECKING:
    from app.domain.training import Job, Version
    from app.store.database import Database


def train(
    algorithm: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="auto, als, knn, sgd, svd or lmf. By default, the schedule's."),
    ] = None,
    param: Annotated[list[str] | None, typer.Option(metavar="K=V", help="For the ranking form.")] = None,
    rating_param: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="For the rating form.")
    ] = None,
    time_budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="What `auto` may spend.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train a model now and make it live. The schedule then keeps to its algorithm and parameters."""
    from app.domain.training import Retrain
    from app.store import models
    from app.training import choice

    params, rating_params = parse_params(param), parse_params(rating_param)
    retrain = validated(
        Retrain, algorithm=algorithm, params=params, rating_params=rating_params, time_budget=time_budget
    )
    database = open_database()
    if "algorithm" in database.settings.model_fields_set:  # A shell without the setting decides nothing.
        choice.adopt_setting(database)
    with database.read() as connection:
        before = models.live_version(connection)
    job = _see_through(database, choice.request_retrain(database, retrain))
    if job.status != "succeeded":
        raise TrainingError(job.error or "The job was cancelled.")
    with database.read() as connection:
        made = next(known for known in models.versions(connection) if known.version == job.model)
    if as_json:
        print_json(
            {"model": job.model, "promoted": job.promoted, "metrics": made.metrics, "seconds": made.seconds}
        )
    else:
        print(*_summary(made, before), sep="\n")


def parse_params(pairs: list[str] | None) -> dict[str, Any]:
    """A value is JSON where it can be read as such, and text otherwise."""
    params = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise InvalidError(f"{pair}: a parameter is written name=value, such as factors=64")
        try:
            params[name.strip()] = orjson.loads(text)
        except orjson.JSONDecodeError:
            params[name.strip()] = text
    return params


def _see_through(database: "Database", job: "Job") -> "Job":
    """Works through the queue until the job has ended, unless a running worker gets there first."""
    from app.store import jobs
    from app.training import worker

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar() as bar:
            task = bar.add_task("Waiting for an earlier job", total=1)

            def show(running: int, done: float) -> None:
                if running == job.id:
                    bar.update(task, description=f"Training {job.request.algorithm}", completed=done)

            while job.status in ("queued", "running"):
                if not worker.run_next(database, "train", threading.Event(), show):
                    time.sleep(0.1)
                with database.read() as connection:
                    job = jobs.get(connection, job.id)
                if job.status != "queued":
                    show(job.id, job.progress)
    except KeyboardInterrupt:
        with database.write() as connection:
            jobs.cancel(connection, job.id)
        raise
    return job


def _summary(made: "Version", before: "Version | None") -> Iterator[str]:
    fate = f"was held back. {made.held_back}" if made.held_back else "is live."
    yield f"Model {made.version} ({made.algorithm}, {made.events:,} events, {made.seconds['total']:.1f} s) {fate}"
    rival = made.metrics.get("popularity", {})
    for name, label, other in (("ndcg", "NDCG@10", "popularity"), ("rmse", "RMSE", "the bias baseline")):
        if name in made.metrics and name in rival:
            earlier = (
                f"; model {before.version} had {before.metrics[name]:.3f}"
                if before and name in before.metrics
                else ""
            )
            yield f"{label} on held-out events: {made.metrics[name]:.3f}; {other} has {rival[name]:.3f}{earlier}."
    if before and before.asked != made.asked and not made.held_back:
        yield (
            f"The schedule now trains this too. Go back with `nextpick train --algorithm {before.algorithm}`, "
            f"or at once with `nextpick activate {before.version}`."
        )
