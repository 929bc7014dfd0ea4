"""When to train without being asked."""

import logging
import time
from datetime import datetime

from cronsim import CronSim
from sqlalchemy import Connection

from app.domain.fields import from_microseconds, to_microseconds
from app.domain.training import TrainingRequest, Trigger, Version
from app.settings import Settings
from app.store import folders, jobs, models, snapshots
from app.store.database import Database, now
from app.store.head import Head, get_state, read_head, set_state
from app.store.shelf import StorageError
from app.training import choice, upkeep
from app.training.trainer import data_mark

log = logging.getLogger(__name__)

FIRST_BUDGET_SECONDS = 5
#: A young site need not wait for the cron line: it is retrained when its events have grown this much.
GROWTH, MIN_NEW_EVENTS = 1.25, 10
#: New data must rest for a moment, so that a load in progress is not trained on, but no longer than this.
_REST_SECONDS, _FIRST_WAIT_SECONDS, _GROWTH_WAIT_SECONDS = 1.0, 8.0, 120.0
_UPKEEP_PAUSE_SECONDS = 15
_REPAIR_PAUSE_SECONDS = 60
#: How long a model store that has failed, or whose live model is damaged, is left alone.
_RECHECK_SECONDS = 10


def next_run(settings: Settings, after: datetime) -> datetime | None:
    """The cron line is read in UTC."""
    return None if settings.schedule == "off" else next(CronSim(settings.schedule, after), None)


class Scheduler:
    """Each worker has one. They agree through the database, so a cause gives one job."""

    def __init__(self, database: Database) -> None:
        self._database, self._settings = database, database.settings
        self._events, self._changed_at, self._waiting_since = -1, 0.0, time.monotonic()
        self._upkeep_at = -float(_UPKEEP_PAUSE_SECONDS)
        self._verified: int | None = None
        self._damaged: int | None = None
        self._recheck_at = 0.0
        self._started = False

    def tick(self) -> None:
        # Only at the start: workers that share no store would replace each other's snapshots for ever.
        lost = not self._started and snapshots.is_lost(self._database)
        self._started = True
        with self._database.read() as connection:
            head = read_head(connection)
            if head.events != self._events:
                self._events, self._changed_at = head.events, time.monotonic()
            tidy = self._upkeep_due(connection, head)
            train = self._settings.schedule != "off" and not jobs.open_jobs(connection, "train")
        if tidy or lost:
            with self._database.write() as connection:
                jobs.enqueue(connection, "upkeep", "schedule", {})
        if train:
            self._check_model(head.model)
            with self._database.read() as connection:
                train = bool(self._trigger(connection)) or self._cron_due(connection)
        if train:
            with self._database.write() as connection:
                self._enqueue(connection)

    def _upkeep_due(self, connection: Connection, head: Head) -> bool:
        if jobs.open_jobs(connection, "upkeep"):
            self._upkeep_at = time.monotonic()
        rested = time.monotonic() - self._upkeep_at >= _UPKEEP_PAUSE_SECONDS
        return rested and upkeep.is_due(connection, head, self._settings)

    def _enqueue(self, connection: Connection) -> None:
        if jobs.open_jobs(connection, "train"):
            return
        trigger, chosen = self._trigger(connection), choice.current(connection, self._settings)
        if self._cron_due(connection):
            started = get_state(connection, "schedule_read_at")
            set_state(connection, "schedule_read_at", now())
            if started and not chosen.pinned and self._data_changed(connection):
                trigger = trigger or "schedule"
        if trigger:
            budget = self._settings.time_budget
            budget = min(budget, FIRST_BUDGET_SECONDS) if trigger in ("first", "repair") else budget
            request = TrainingRequest(**chosen.asked.model_dump(), time_budget=budget)
            jobs.enqueue(connection, "train", trigger, request.model_dump())
            set_state(connection, "last_attempt", {"events": read_head(connection).events, "at": now()})

    def _cron_due(self, connection: Connection) -> bool:
        last = get_state(connection, "schedule_read_at")
        due = next_run(self._settings, from_microseconds(last)) if last else None
        return last is None or (due is not None and to_microseconds(due) <= now())

    def _data_changed(self, connection: Connection) -> bool:
        """Since the newest version; or that version is of an algorithm that is no longer chosen."""
        head, known = read_head(connection), models.versions(connection)
        if not known:
            return head.events > 0
        chosen = choice.current(connection, self._settings)
        return known[0].notes.data_mark != data_mark(head, self._settings) or known[0].asked != chosen.asked

    def _trigger(self, connection: Connection) -> Trigger | None:
        """A cause to train before the cron line says so. One that has failed is not tried in a loop."""
        head, chosen = read_head(connection), choice.current(connection, self._settings)
        known = models.versions(connection)
        live = next((version for version in known if version.active), None)
        attempt = get_state(connection, "last_attempt", {"events": 0, "at": 0})
        if live and live.version == self._damaged and self._can_repair(live):
            lately = now() - attempt["at"] < _REPAIR_PAUSE_SECONDS * 1e6
            return None if lately and attempt["at"] > to_microseconds(live.created_at) else "repair"
        if chosen.pinned:
            return None
        if live and live.asked != chosen.asked and attempt["at"] < chosen.decided_at:
            return "setting"
        stopgap = live and live.trigger in ("first", "repair") and not live.notes.tuned_events
        if live and stopgap and attempt["at"] < to_microseconds(live.created_at):
            return "tuning"
        tried = max([attempt["events"], *(int(version.notes.data_mark.split(".")[0]) for version in known)])
        if head.items < 2 or head.events < max(tried * GROWTH, tried + (MIN_NEW_EVENTS if live else 1)):
            self._waiting_since = time.monotonic()
            return None
        patience = _GROWTH_WAIT_SECONDS if live else _FIRST_WAIT_SECONDS
        if time.monotonic() < min(self._changed_at + _REST_SECONDS, self._waiting_since + patience):
            return None
        return "growth" if live else "first"

    def _check_model(self, version: int | None) -> None:
        """A version's checksums are read once. After that, a tick only looks at the local files' sizes."""
        if version is None or time.monotonic() < self._recheck_at:
            return
        shelf, name = models.shelf_of(self._database), models.name_of(self._database, version)
        try:
            shelf.fetch(name, contents=version != self._verified)
            self._verified, self._damaged = version, None
            return
        except folders.DamagedFolderError as error:
            if self._damaged != version:
                log.error("The live model is damaged or out of this worker's sight: %s", error)
            self._damaged = version
        except StorageError as error:  # Training again would not help.
            log.warning("The live model can't be checked: %s", error)
        self._recheck_at = time.monotonic() + _RECHECK_SECONDS

    def _can_repair(self, live: Version) -> bool:
        """Workers that don't share a model store would otherwise repair each other's models for ever."""
        return live.notes.store == models.store_name(self._settings) or live.trigger != "repair"
