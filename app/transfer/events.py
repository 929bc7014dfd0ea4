"""Importing events."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from sqlalchemy import Connection, Table

from app.store import overlap, tables
from app.store.database import Database
from app.store.events import append_columns
from app.store.head import get_state, set_state
from app.store.names import ensure_keys
from app.store.turns import Turns
from app.transfer.columns import EVENTS
from app.transfer.event_plan import make_plan
from app.transfer.event_rows import EventRows
from app.transfer.options import EventOptions
from app.transfer.reading.formats import open_table
from app.transfer.report import Progress, RejectSink, Report, ignore
from app.transfer.scratch import (
    Duck,
    add_rows,
    batches,
    connect,
    few_collections,
    materialize,
    one,
    scratch_folder,
)

#: Every batch of every import changes this state, so a plan is known to be stale when another import writes.
_LAST_BATCH = "import_batch"
_QUIET_SECONDS = 1.0
#: A user's `owner` is their row in `owners`. In the order of ids, new users touch few pages of that index.
_OWNERS = "CREATE TABLE owners AS SELECT user_id FROM usable GROUP BY ALL ORDER BY user_id"
_KEYED = """
SELECT owners.rowid::INTEGER AS owner, item_key, type_key, usable.* EXCLUDE (user_id, item_id, type)
FROM usable JOIN owners USING (user_id) JOIN item_keys USING (item_id) JOIN type_keys USING (type)"""
_ROW = ("item_key", "type_key", "timestamp", "rating", "quantity", "event_id", "recommendation_id")


def import_events(
    database: Database,
    path: Path,
    options: EventOptions,
    progress: Progress = ignore,
    keep: RejectSink = ignore,
) -> Report:
    """Checks the whole file before it stores anything. Running it again completes one that was cut off."""
    with few_collections(), scratch_folder() as folder, connect(folder) as duck:
        with open_table(path, EVENTS, options, folder) as table:
            rows = EventRows(duck, table, options, database.settings)
            report = rows.check(progress, keep)
        report.check(options.strict)
        if not options.dry_run:
            _Writer(database, duck, report, progress).run(rows.constants)
            report.duplicates = report.rows - report.rejected - report.stored
        return report


class _Writer:
    def __init__(self, database: Database, duck: Duck, report: Report, progress: Progress) -> None:
        self._database, self._duck, self._report, self._progress = database, duck, report, progress
        self._turns = Turns(database)

    def run(self, constants: Mapping[str, str]) -> None:
        self._progress("Matching", 0, 0)
        self._make_keys(tables.items, "item_id", "item_key")
        self._make_keys(tables.types, "type", "type_key")
        self._duck.execute(_OWNERS)
        materialize(self._duck, "keyed", _KEYED, constants)
        self._duck.execute("DROP TABLE checked_rows")
        while not self._write_plan(constants):
            self._wait_for_other_imports()

    def _make_keys(self, table: Table, field: str, key: str) -> None:
        """Users' keys are made with their events instead, as a user may be erased meanwhile."""
        self._duck.execute(f"CREATE TABLE {key}s ({field} VARCHAR, {key} INTEGER)")
        for rows in batches(self._duck, f"SELECT {field} FROM usable GROUP BY ALL ORDER BY min(line)"):
            with self._turns.write(0) as connection:
                keys = ensure_keys(connection, table, (name for (name,) in rows))
            add_rows(self._duck, f"{key}s", list(keys.items()))

    def _write_plan(self, constants: Mapping[str, str]) -> bool:
        """False where another import got in between."""
        with self._database.read() as connection:
            last_batch = get_state(connection, _LAST_BATCH)
            make_plan(self._duck, connection, constants)
        self._progress("Matching", self._report.rows - self._report.rejected, 1)
        total, done = one(self._duck, "SELECT count(*) FROM plan"), 0
        while done < total:
            end = min(total, done + self._turns.rows)
            batch = _Batch(self._duck, done, end)
            with self._turns.write(end - done) as connection:
                if get_state(connection, _LAST_BATCH) != last_batch:
                    return False
                set_state(connection, _LAST_BATCH, last_batch := uuid4().hex)
                self._report.replaced += overlap.remove_events(connection, batch.obsolete)
                self._report.stored += batch.append(connection)
            done = end
            self._progress("Storing", done, done / total)
        return True

    def _wait_for_other_imports(self) -> None:
        before = None
        while True:
            self._progress("Waiting for another import", 0, 0)
            with self._database.read() as connection:
                latest = get_state(connection, _LAST_BATCH)
            if latest == before:
                return
            before = latest
            time.sleep(_QUIET_SECONDS)


class _Batch:
    """A run of the plan as Python values, made before the lock is taken."""

    def __init__(self, duck: Duck, first: int, end: int) -> None:
        plan: dict[str, Any] = duck.execute(
            f"FROM plan WHERE rowid >= {first} AND rowid < {end}"
        ).fetchnumpy()
        added = np.ma.getmaskarray(plan["obsolete"])
        self.obsolete: list[int] = plan["obsolete"][~added].tolist()
        self._columns = [plan[name][added].tolist() for name in _ROW]
        users, self._owners = np.unique(plan["owner"][added], return_inverse=True)
        low, high = plan["owner"][[0, -1]]
        names = duck.execute(f"SELECT rowid, user_id FROM owners WHERE rowid BETWEEN {low} AND {high}")
        self._users: list[str] = list(map(dict(names.fetchall()).__getitem__, users.tolist()))

    def append(self, connection: Connection) -> int:
        keys = ensure_keys(connection, tables.users, self._users)
        users = np.array([keys[name] for name in self._users], np.int64)[self._owners].tolist()
        return sum(append_columns(connection, [users, *self._columns]))
