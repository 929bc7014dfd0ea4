"""Housekeeping that can't wait for a training: the snapshot, the traces of erased users, and retention."""

from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Connection

from app.engine.arrays import DAY, HOUR
from app.settings import Settings
from app.store import folders, jobs, models, rewrites, snapshots
from app.store.database import Database, now
from app.store.head import Head, get_state, read_head, set_state
from app.store.scrubbing import scrub
from app.store.turns import Turns

#: A new snapshot is due when processes hold this many events beside the last: a twentieth of it, within these.
_OVERLAY = (50_000, 2_000_000)
_REWRITES = 10_000
_KEYS_A_WRITE = 20_000


def snapshot_is_behind(connection: Connection, head: Head) -> bool:
    saved = get_state(connection, "snapshot", {"events": 0, "rewrites": 0})
    room = min(max(saved["events"] // 20, _OVERLAY[0]), _OVERLAY[1])
    return bool(head.events - saved["events"] >= room or head.rewrites - saved["rewrites"] >= _REWRITES)


def is_due(connection: Connection, head: Head, settings: Settings) -> bool:
    return (
        snapshot_is_behind(connection, head)
        or _traces_remain(connection)
        or _expiry_due(connection, settings)
    )


def _traces_remain(connection: Connection) -> bool:
    return bool(get_state(connection, "erased_at", 0) > get_state(connection, "scrubbed_at", 0))


def _expiry_due(connection: Connection, settings: Settings) -> bool:
    return bool(settings.retention_days and now() - get_state(connection, "expired_at", 0) > HOUR)


def run(database: Database, claim: jobs.Claim, on_progress: Callable[[float], None]) -> None:
    with database.read() as connection:
        expiring = _expiry_due(connection, database.settings)
    if expiring:
        _expire(database)
    snapshot, head = snapshots.current(database)
    saved = snapshots.save(database, snapshot, head)
    with database.read() as connection:
        scrubbing = saved and _traces_remain(connection)
    if scrubbing:
        scrub(database)
    with database.write() as connection:
        if scrubbing:
            set_state(connection, "scrubbed_at", head.rewrites)
        jobs.finish(connection, claim, "succeeded")


def tend_storage(database: Database) -> None:
    """Removes what interrupted jobs left behind, and gives the store any live files that it has lost."""
    snapshots.sweep(database)
    models.sweep(database)
    with database.connect() as connection:
        live = read_head(connection).model
    if live is not None:
        with suppress(folders.DamagedFolderError):  # The scheduler sees to that.
            models.shelf_of(database).send(models.name_of(database, live))


def _expire(database: Database) -> None:
    before = now() - (database.settings.retention_days or 0) * DAY
    with database.read() as connection:
        keys = rewrites.keys_older_than(connection, before, _KEYS_A_WRITE)
    turns = Turns(database)
    for first in keys:
        with turns.write(_KEYS_A_WRITE) as connection:
            rewrites.expire(connection, first, first + _KEYS_A_WRITE, before)
    with database.write() as connection:
        set_state(connection, "expired_at", now())
        if keys:
            set_state(connection, "erased_at", read_head(connection).rewrites)
