"""A training job, as the child process does it: from stored events to a registered version."""

import time
import zlib
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Connection

from app.domain.errors import NextpickError
from app.domain.fields import from_microseconds, to_microseconds
from app.domain.training import Configuration, Facts, Notes, TrainingRequest
from app.engine import promotion
from app.engine.algorithms import ALGORITHMS
from app.engine.arrays import NO_TIME
from app.engine.fitting import Run
from app.engine.kernels.threads import available_threads
from app.settings import Settings
from app.store import jobs, models
from app.store.database import Database, now
from app.store.head import Head, set_head
from app.store.shelf import StorageError
from app.training import choice, sources
from app.training.spark import limits

#: Someone chose these algorithms, or there is nothing to compare with: they go live if they are sound.
_UNGATED = ("manual", "setting", "first", "repair")


def data_mark(head: Head, settings: Settings) -> str:
    reading = zlib.crc32(repr((sorted(settings.weights.items()), settings.rating_scale)).encode())
    return f"{head.events}.{head.rewrites}.{reading:x}"


def train(database: Database, claim: jobs.Claim, on_progress: Callable[[float], None]) -> None:
    settings, request, started = database.settings, TrainingRequest(**claim.request), time.monotonic()
    run = Run(settings.threads or available_threads(), started + request.time_budget, on_progress=on_progress)
    recipe, scheduled = choice.recipe_of(request), claim.trigger not in _UNGATED
    limits.check(settings, recipe)  # The schedule's choice may be older than the setting.
    with sources.opened(database) as source:
        loaded, incumbent = time.monotonic(), _incumbent(database)
        outcome = promotion.train(
            source.data, recipe, run.part(0.02, 0.98), incumbent, scheduled, source.fitter
        )

    fitted, newest = outcome.fitted, source.newest
    tunes = ALGORITHMS[request.algorithm].ranking.tune is not None
    hurried = tunes and request.time_budget < settings.time_budget  # So the next scheduled one tunes afresh.
    models.shelf_of(database).save(claim.lease, fitted.model)
    facts = Facts(
        algorithm=request.algorithm,
        params=dict(fitted.recipe.params),
        rating_params=dict(fitted.recipe.rating_params),
        asked=Configuration(**claim.request),
        trigger=claim.trigger,
        metrics=outcome.metrics,
        losses=fitted.losses,
        held_back=outcome.held_back,
        seconds={"load": loaded - started, "fit": fitted.seconds, "total": time.monotonic() - started},
        events=source.n_events,
        trained_until=None if newest == NO_TIME else from_microseconds(newest),
        notes=Notes(
            tuned_events=0 if hurried else outcome.tuned_events,
            data_mark=data_mark(source.head, settings),
            store=models.store_name(settings),
        ),
    )
    with database.write() as connection:
        if jobs.renew(connection, claim, 1):  # Not if it was cancelled or taken over meanwhile.
            facts.held_back = facts.held_back or _overtaken(connection, settings, claim, facts.asked)
            version = models.register(connection, claim.lease, facts)
            if not facts.held_back:
                _promote(connection, settings, claim, facts.asked, version)
            jobs.finish(connection, claim, "succeeded", model=version, promoted=not facts.held_back)
            models.prune(connection, settings)
    with suppress(StorageError):  # The worker's own sweep will catch up.
        models.sweep(database)


def _overtaken(
    connection: Connection, settings: Settings, claim: jobs.Claim, asked: Configuration
) -> str | None:
    chosen = choice.current(connection, settings)
    if chosen.decided_at > claim.created_at and (chosen.pinned or chosen.asked != asked):
        decision = "a rollback" if chosen.pinned else f"the choice of {chosen.algorithm}"
        return f"After this training was asked for, {decision} overruled it."
    return None


def _promote(
    connection: Connection, settings: Settings, claim: jobs.Claim, asked: Configuration, version: int
) -> None:
    set_head(connection, model=version)
    chosen = choice.current(connection, settings)
    if claim.trigger == "manual" and (chosen.pinned or chosen.asked != asked):
        choice.decide(
            connection, choice.Choice(**asked.model_dump(), source="retrain", decided_at=claim.created_at)
        )
    elif claim.trigger == "repair" and chosen.pinned:  # What was pinned is gone.
        choice.decide(connection, chosen.model_copy(update={"pinned": False}))


def _incumbent(database: Database) -> promotion.Incumbent | None:
    with database.read() as connection:
        live, held_back = models.live_version(connection), models.held_back_in_a_row(connection)
    if live is None:
        return None
    try:
        model = models.load(database, live.version)
    except NextpickError:
        return None
    return promotion.Incumbent(
        model=model,
        asked=choice.recipe_of(live.asked),
        used=choice.recipe_of(live),
        trained_until=to_microseconds(live.trained_until) if live.trained_until else NO_TIME,
        events=live.events,
        tuned_events=live.notes.tuned_events,
        age_seconds=(now() - to_microseconds(live.created_at)) / 1e6,
        held_back_since=held_back,
    )
