"""The worker: it follows the schedule, and runs each job in a child process."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from app.domain.errors import UnavailableError
from app.loops import repeating
from app.store import jobs
from app.store.database import Database
from app.training import upkeep
from app.training.child import Child
from app.training.schedule import Scheduler

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
_RENEW_SECONDS = 0.5
_STORAGE_SECONDS = 30


@contextmanager
def running(database: Database, heartbeat: Path | None = None) -> Iterator[None]:
    """Works in the background. On leaving, a job under way is given back for the next worker."""
    stopping, scheduler = threading.Event(), Scheduler(database)

    def schedule() -> None:
        scheduler.tick()
        if heartbeat:
            heartbeat.touch()

    with (
        repeating("schedule", schedule, 2 * POLL_SECONDS),
        repeating("training", lambda: run_next(database, "train", stopping), POLL_SECONDS),
        repeating("upkeep", lambda: run_next(database, "upkeep", stopping), 4 * POLL_SECONDS),
        repeating("storage", lambda: upkeep.tend_storage(database), _STORAGE_SECONDS),
    ):
        try:
            yield
        finally:
            stopping.set()


def run_next(
    database: Database,
    kind: jobs.Kind,
    stopping: threading.Event,
    on_progress: Callable[[int, float], None] = lambda job, done: None,
) -> bool:
    """Runs the next job of a kind to its end. False if there is none, or another worker runs one."""
    with database.read() as connection:
        if stopping.is_set() or not jobs.claimable(connection, kind):
            return False
    with database.write() as connection:
        claim = jobs.claim(connection, kind)
    if claim is None:
        return False
    name = f"Job {claim.id} ({claim.request['algorithm']}, {claim.trigger})" if kind == "train" else "Upkeep"
    log.info("%s started", name)
    child, ended = Child(database.settings, claim), False
    try:
        ended = _supervise(database, claim, child, stopping, on_progress)
    finally:
        child.stop()
        with database.write() as connection:
            if ended and child.failure:
                jobs.finish(connection, claim, "failed", error=child.failure)
            else:
                jobs.give_back(connection, claim)  # No effect on a job that has succeeded or was cancelled.
            status = jobs.status_of(connection, claim)
    if status == "failed":
        log.warning("%s failed: %s", name, child.failure)
    else:
        log.info("%s %s", name, status if status in ("succeeded", "cancelled") else "was given back")
    return True


def _supervise(
    database: Database,
    claim: jobs.Claim,
    child: Child,
    stopping: threading.Event,
    on_progress: Callable[[int, float], None],
) -> bool:
    """Renews the lease while the child runs. True if it ended by itself."""
    renewed = time.monotonic()
    while child.wait(POLL_SECONDS):
        on_progress(claim.id, child.progress)
        if stopping.is_set():
            return False
        if time.monotonic() - renewed >= _RENEW_SECONDS:
            # While the database is away the child works on: it checks the lease before it publishes.
            with suppress(UnavailableError), database.write() as connection:
                if not jobs.renew(connection, claim, child.progress):
                    return False
            renewed = time.monotonic()
    return True
