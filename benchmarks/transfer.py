"""Importing a CSV file beside a bare `executemany`, and the import's peak memory."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from app.settings import Settings
from app.store.database import Database
from app.transfer.events import import_events
from app.transfer.options import EventOptions
from benchmarks.harness import Bench, Row, in_child

#: The race is run on this share of the generated set, so that it can be repeated; memory is taken on all.
_RACED = 0.2


def run(bench: Bench) -> Iterator[Row]:
    from benchmarks.datasets import large  # Not above: the child would load pandas, and count it.

    with TemporaryDirectory() as name:
        path = Path(name) / "ratings.csv"
        columns = _save(large(bench.scale * _RACED, ratings=True), path)
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        seconds = bench.medians(lambda: _import(path)[0], lambda: _executemany(rows))
        ours, peer = (len(rows) / side for side in seconds)
        yield Row(
            f"Import of a CSV file, {len(rows):,} rows", ours, peer, "rows/s", "executemany", at_least=0.5
        )

        rows.clear()
        count = len(_save(large(bench.scale, ratings=True), path)[0])
        (first, second), peak = in_child(_import, path, 2)
        yield Row(f"Import of {count:,} rows", count / first, unit="rows/s")
        yield Row("The same file again, all duplicates", count / second, unit="rows/s")
        yield Row("Peak memory of those two imports", peak, unit="GB", at_most=1)


def _save(events: Any, path: Path) -> list[Any]:
    """In time order, as a site's log is."""
    fields = {"userId": "user", "movieId": "item", "rating": "rating"}
    columns = {name: np.ascontiguousarray(events[field]) for name, field in fields.items()}
    columns["timestamp"] = events["time"] // 1_000_000
    with duckdb.connect() as duck:
        duck.register("events", columns)
        duck.table("events").write_csv(str(path))
    return list(columns.values())


def _import(path: Path, times: int = 1) -> list[float]:
    """The seconds of each import into one new database: reading, checking, matching and durable commits."""
    seconds = []
    with TemporaryDirectory() as folder:
        settings = Settings(_env_file=None, data_dir=Path(folder), database_url=None)
        with closing(Database.open(settings)) as database:
            for turn in range(times):
                started = time.perf_counter()
                report = import_events(database, path, EventOptions())
                seconds.append(time.perf_counter() - started)
                assert (report.duplicates if turn else report.stored) == report.rows
    return seconds


def _executemany(rows: list[tuple[Any, ...]]) -> float:
    """Rows that are parsed already, in one transaction, into a table with an index on the user."""
    with TemporaryDirectory() as folder, closing(sqlite3.connect(Path(folder) / "bare.db")) as connection:
        connection.executescript(
            """PRAGMA journal_mode = WAL;
            PRAGMA cache_size = -200000;
            CREATE TABLE events (user INTEGER, item INTEGER, rating REAL, time INTEGER);
            CREATE INDEX by_user ON events (user);"""
        )
        started = time.perf_counter()
        with connection:
            connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
        return time.perf_counter() - started
