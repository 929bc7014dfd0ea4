"""The first half of importing events: from a table to checked rows in DuckDB. It stores nothing.

Each rule runs in Python, once for each distinct gist of a column's texts, and is joined back to the rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from app.domain.event_types import RATING, VIEW
from app.domain.events import MAX_AHEAD
from app.domain.fields import from_microseconds, to_microseconds
from app.settings import Settings
from app.store.database import now
from app.transfer.columns import EVENTS
from app.transfer.numbers import Amounts
from app.transfer.options import EventOptions
from app.transfer.reading.clock_column import with_clock_joined
from app.transfer.reading.table import Reject, Table
from app.transfer.report import SAMPLE_ROWS, Column, Progress, RejectSink, Report
from app.transfer.scratch import Duck, add_columns, add_rows, batches, materialize, one
from app.transfer.times import Times
from app.transfer.values import Ids, Reading, Types

_KINDS = dict.fromkeys(EVENTS.usual, "VARCHAR") | {
    "rating": "DOUBLE",
    "quantity": "DOUBLE",
    "timestamp": "BIGINT",
}


class EventRows:
    """Leaves the view `usable` in DuckDB: `line`, then the fields of an event."""

    def __init__(self, duck: Duck, table: Table, options: EventOptions, settings: Settings) -> None:
        if options.timestamp_column is None:
            table = with_clock_joined(table)
        self._duck, self._table, self._options, self._settings = duck, table, options, settings
        self._places = EVENTS.find(table.names, options)
        is_ours = EVENTS.is_ours(table.names)
        readings = {
            **{name: Ids(table, is_ours, name in EVENTS.required) for name in _KINDS if name.endswith("_id")},
            "type": Types(table, is_ours),
            "rating": Amounts(table, options, settings.rating_scale),
            "quantity": Amounts(table, options),
            "timestamp": Times(options),
        }
        self._readings: dict[str, Reading] = {name: readings[name] for name in self._places}
        #: SQL for each field that the file lacks, and that is therefore the same in all rows.
        self.constants = {
            name: f"NULL::{_KINDS[name]}" for name in _KINDS if name not in (*self._places, "type")
        }
        if "quantity" in self.constants:
            self.constants["quantity"] = "1::DOUBLE"

    def check(self, progress: Progress, keep: RejectSink) -> Report:
        names = self._table.names
        report = Report(format=self._table.form, dry_run=self._options.dry_run)
        report.columns = [Column(name=name, field=None) for name in names]
        loaded, misshapen = self._load(progress)
        report.rows = loaded + misshapen
        for done, (field, place) in enumerate(self._places.items()):
            progress("Checking", 0, done / len(self._places))
            report.columns[place] = Column(name=names[place], field=field, reading=self._translate(field))
        self._join()
        progress("Checking", report.rows, 1)
        if misshapen or one(self._duck, "SELECT count(fault) FROM checked"):
            for rejects in self._rejects(progress):
                report.count(rejects)
                keep(names, rejects)
        report.notes = self._notes()
        if self._options.dry_run:
            report.sample = self._sample()
        return report

    def _load(self, progress: Progress) -> tuple[int, int]:
        """Makes the view `texts`. Gives the number of its rows, and of lines that are not rows of the table."""
        progress("Reading", 0, 0)
        if self._table.load and self._table.load(self._duck, self._places):
            progress("Reading", loaded := one(self._duck, "SELECT count(*) FROM texts"), 1)
            return loaded, 0
        fields = ", ".join(f"{field} VARCHAR" for field in self._places)
        self._duck.execute(f"CREATE TABLE cells (line BIGINT, {fields}); CREATE VIEW texts AS FROM cells")
        loaded = misshapen = 0
        for block in self._table.blocks():
            columns = [[row[place] for row in block.rows] for place in self._places.values()]
            if self._table.separator is None:
                pairs = zip(self._readings.values(), columns, strict=True)
                columns = [list(map(reading.text, cells)) for reading, cells in pairs]
            add_columns(self._duck, "cells", [np.fromiter(block.lines, np.int64), *columns])
            loaded, misshapen = loaded + len(block.rows), misshapen + len(block.rejects)
            progress("Reading", loaded + misshapen, block.share)
        return loaded, misshapen

    def _translate(self, field: str) -> str:
        """Makes the table of a column's gists with the value or the fault of each."""
        duck, reading = self._duck, self._readings[field]
        # A row without both ids, such as one of totals, says nothing of how to read the others.
        duck.execute(
            f"""CREATE OR REPLACE TABLE gists AS
                SELECT {reading.gist(field)} AS gist, bool_or(user_id != '' AND item_id != '') AS counts
                FROM texts GROUP BY gist"""
        )
        for rows in batches(duck, "SELECT gist FROM gists WHERE counts"):
            for (text,) in rows:
                reading.observe(text)
        how = reading.settle(self._table.names[self._places[field]])
        duck.execute(f"CREATE TABLE {field}s (gist VARCHAR, value {_KINDS[field]}, fault VARCHAR)")
        for rows in batches(duck, "SELECT gist FROM gists"):
            add_rows(duck, f"{field}s", [_translated(field, reading, text) for (text,) in rows])
        return how

    def _join(self) -> None:
        values, joins = {field: f"NULL::{kind}" for field, kind in _KINDS.items()}, ""
        for field, reading in self._readings.items():
            values[field] = reading.restored(f"texts.{field}", f"{field}s.gist", f"{field}s.value")
            has_one_gist = one(self._duck, f"SELECT count(*) = 1 FROM {field}s")
            same = "true" if has_one_gist else f"{field}s.gist = {reading.gist(f'texts.{field}')}"
            joins += f" LEFT JOIN {field}s ON {same}"
        self._duck.execute("SET VARIABLE usual_type = ?::VARCHAR", [self._options.type])
        query = f"""
            SELECT * REPLACE (
                coalesce(type, getvariable('usual_type'), if(rating IS NULL, '{VIEW}', '{RATING}')) AS type,
                coalesce(quantity, 1) AS quantity,
                coalesce(fault, CASE
                    WHEN coalesce(type, getvariable('usual_type')) = '{RATING}' AND rating IS NULL
                        THEN 'rating: is required where the type is ''{RATING}'''
                    WHEN timestamp > {to_microseconds(from_microseconds(now()) + MAX_AHEAD)}
                        THEN 'timestamp: lies more than a day ahead'
                END) AS fault
            ) FROM (
                SELECT line, {", ".join(f"{value} AS {field}" for field, value in values.items())},
                    coalesce({", ".join(f"{field}s.fault" for field in self._places)}) AS fault
                FROM texts {joins}
            )"""
        materialize(self._duck, "checked", query, self.constants)
        for table in ("cells", "gists", *(f"{field}s" for field in self._places)):
            self._duck.execute(f"DROP TABLE {table}")
        self._duck.execute(
            f"CREATE VIEW usable AS SELECT line, {', '.join(_KINDS)} FROM checked WHERE fault IS NULL"
        )

    def _rejects(self, progress: Progress) -> Iterator[list[Reject]]:
        """Reads the file again, since only the columns in use were kept."""
        query = "SELECT line, fault FROM checked WHERE fault IS NOT NULL ORDER BY line"
        faults = (fault for rows in batches(self._duck, query) for fault in rows)
        fault, found = next(faults, None), 0
        for block in self._table.blocks():
            rejects = list(block.rejects)
            rows = dict(zip(block.lines, block.rows, strict=True))
            while fault and fault[0] in rows:
                rejects.append(Reject(fault[0], fault[1], rows[fault[0]]))
                fault = next(faults, None)
            found += len(rejects)
            progress("Setting aside", found, block.share)
            if rejects:
                yield sorted(rejects, key=lambda reject: reject.line)

    def _notes(self) -> list[str]:
        notes = []
        if not self._options.type and not {"type", "rating"} & self._places.keys():
            notes.append(
                f"With no column of types, each row is a {VIEW}. Give --type purchase, say, for another."
            )
        if "timestamp" not in self._places:
            notes.append("The rows have no time. If a column holds it, name it with --timestamp-column.")
        types = self._duck.execute("SELECT DISTINCT type FROM usable ORDER BY type LIMIT 100").fetchall()
        if unweighted := [name for (name,) in types if name not in self._settings.weights]:
            notes.append(
                f"These types weigh as a view until NEXTPICK_EVENT_WEIGHTS names them: {unweighted!r:.300}"
            )
        return notes

    def _sample(self) -> list[dict[str, Any]]:
        rows = self._duck.execute(f"SELECT * EXCLUDE (line) FROM usable ORDER BY line LIMIT {SAMPLE_ROWS}")
        events = [dict(zip(_KINDS, row, strict=True)) for row in rows.fetchall()]
        for event in events:
            if event["timestamp"] is not None:
                event["timestamp"] = from_microseconds(event["timestamp"])
        return events


def _translated(field: str, reading: Reading, text: str) -> tuple[str, Any, str | None]:
    try:
        return text, reading.read(text), None
    except ValueError as error:
        return text, None, f"{field}: {error}"
