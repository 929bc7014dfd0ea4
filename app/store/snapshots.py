"""Ids and histories as of one position in the change feed. It is a cache: SQL can always remake it."""

import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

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
from app.store.shelf import Shelf, StorageError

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


def _shelf(database: Database) -> Shelf:
    return Shelf(database, "snapshots")


def _saved(database: Database) -> tuple[Snapshot, str | None]:
    """The newest, and its name. It is empty if it can't be used: following the feed then reads everything."""
    name: str | None = None
    problem = None
    while True:
        with database.connect() as connection:
            failed, name = name, read_head(connection).snapshot
        if name is None:
            return Snapshot(), None
        if name == failed:  # Any other was only replaced while it was being fetched.
            log.warning("Reading the histories from the database, as the snapshot %s", problem)
            return Snapshot(), name
        trim(database)
        try:
            return _shelf(database).load(name), name
        except (folders.DamagedFolderError, StorageError) as error:
            problem = error


def is_lost(database: Database) -> bool:
    """Whether the database names a snapshot that can't be used, as it does after a restore."""
    saved, name = _saved(database)
    return name is not None and not saved.types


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
    saved, _ = _saved(database)
    with database.read() as connection:
        head = read_head(connection)
        return brought_up_to(connection, head, saved), head


def latest(database: Database) -> tuple[Snapshot, Head]:
    """The saved snapshot, still mapped and shared; where there is none to use, everything stored."""
    saved, name = _saved(database)
    with database.read() as connection:
        head = read_head(connection)._replace(snapshot=name)
        return saved if saved.events else brought_up_to(connection, head, saved), head


def load_dataset(database: Database) -> Dataset:
    return current(database)[0].dataset(database.settings)


def save(database: Database, snapshot: Snapshot, head: Head) -> bool:
    """Makes it the newest and removes all others. Does nothing if another was saved since `head`."""
    name = secrets.token_hex(8) + _heirs_of(head)
    try:
        _shelf(database).save(name, snapshot)
    except (FileNotFoundError, folders.DamagedFolderError):  # Another writer finished first, and swept it.
        return False
    with database.write() as connection:
        if first := read_head(connection).snapshot == head.snapshot:
            set_head(connection, snapshot=name)
            set_state(connection, "snapshot", {"events": snapshot.events, "rewrites": snapshot.rewrites})
    sweep(database)
    return first


def sweep(database: Database) -> None:
    _shelf(database).sweep(lambda: _wanted(database))


def trim(database: Database) -> None:
    _shelf(database).trim(lambda: _wanted(database))


def _wanted(database: Database) -> Callable[[str], bool]:
    with database.connect() as connection:
        head = read_head(connection)
    # With no events it is likely a mistaken setting: the folders are another database's.
    return lambda name: name == head.snapshot or name.endswith(_heirs_of(head)) or not head.events


def _heirs_of(head: Head) -> str:
    """A name ends with the snapshot that it is to replace. So anyone can tell that an upload is too late."""
    return f"-after-{head.snapshot or '':0<16.16}"
