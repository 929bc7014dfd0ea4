"""Ids and histories as of one position in the change feed. It is a cache: SQL can always remake it."""

import logging
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from app.engine.arrays import EVENT
from app.engine.dataset import Dataset
from app.engine.event_log import EventLog, GrowingLog
from app.engine.strengths import Meaning, RatingCounts
from app.engine.vocabulary import PackedIds, Vocabulary
from app.settings import Settings
from app.store import folders
from app.store.database import Database
from app.store.feed import AnySink, Follower
from app.store.head import Head, read_head, set_head, set_state

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    log: EventLog = field(default_factory=lambda: EventLog(np.empty(0, EVENT), np.zeros(1, np.int64), 0))
    users: PackedIds = field(default_factory=lambda: PackedIds.of([]))
    items: PackedIds = field(default_factory=lambda: PackedIds.of([]))
    types: tuple[str, ...] = ()
    #: The feed's counters of events and of rewrites.
    events: int = 0
    rewrites: int = 0

    def follower(self, sink: AnySink) -> Follower[AnySink]:
        """`sink` already holds `log`."""
        users, items = Vocabulary(self.users), Vocabulary(self.items)
        return Follower(sink, users, items, self.types, self.events, self.rewrites)

    def meaning(self, settings: Settings) -> Meaning:
        scale = settings.rating_scale
        return Meaning(self.types, settings.weights, settings.seen_types, scale, scale is not None)

    def dataset(self, settings: Settings) -> Dataset:
        return Dataset(self.log, self.meaning(settings).with_scale_of(RatingCounts.of(self.log.events)))


class _LogSink(GrowingLog):
    add = GrowingLog.append

    def name_types(self, names: tuple[str, ...]) -> None:
        """A log holds only their keys."""


def folder_of(settings: Settings) -> Path:
    return settings.data_dir / "snapshots"


def open_saved(settings: Settings, name: str | None) -> Snapshot:
    """An empty snapshot where the named one can't be used: following the feed from there reads everything."""
    if name is not None:
        try:
            snapshot: Snapshot = folders.load(folder_of(settings) / name)
            return snapshot
        except folders.DamagedFolderError as error:
            log.warning("Reading the histories from the database, as the snapshot %s", error)
    return Snapshot()


def brought_up_to(connection: Connection, head: Head, snapshot: Snapshot) -> Snapshot:
    """A new snapshot in memory, with everything that `connection` sees."""
    follower = snapshot.follower(_LogSink(snapshot.log))
    if follower.is_at(head):
        return snapshot
    follower.follow(connection, head)
    return Snapshot(
        follower.sink.compact(),
        follower.users.packed(),
        follower.items.packed(),
        follower.types,
        head.events,
        head.rewrites,
    )


def current(database: Database) -> tuple[Snapshot, Head]:
    """Everything stored, and the head that it reaches."""
    with database.read() as connection:
        head = read_head(connection)
        return brought_up_to(connection, head, open_saved(database.settings, head.snapshot)), head


def latest(database: Database) -> tuple[Snapshot, Head]:
    """The saved snapshot, still mapped and shared; where there is none to use, everything stored."""
    with database.read() as connection:
        head = read_head(connection)
        saved = open_saved(database.settings, head.snapshot)
        return saved if saved.events else brought_up_to(connection, head, saved), head


def load_dataset(database: Database) -> Dataset:
    return current(database)[0].dataset(database.settings)


def save(database: Database, snapshot: Snapshot, head: Head) -> bool:
    """Makes it the newest and removes all others. Does nothing if another was saved since `head`."""
    parent = folder_of(database.settings)
    try:
        staged = folders.stage(parent, snapshot)
    except FileNotFoundError:  # The other writer finished first, and pruned this one.
        return False
    try:
        with database.write() as connection:
            if read_head(connection).snapshot != head.snapshot:
                return False
            name = folders.publish(staged)
            set_head(connection, snapshot=name)
            set_state(connection, "snapshot", {"events": snapshot.events, "rewrites": snapshot.rewrites})
        with database.write() as connection:
            folders.prune(parent, [read_head(connection).snapshot])
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    return True
