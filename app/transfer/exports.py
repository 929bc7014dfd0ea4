"""Exporting what is stored. Each function gives the number of rows written."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import orjson

from app.domain.fields import to_microseconds
from app.store import catalog, events, tables
from app.store.bulk import read_columns
from app.store.database import Database
from app.store.head import read_head
from app.transfer.output import LIST, OBJECT, TIME, Output, writing
from app.transfer.report import Progress, ignore
from app.transfer.spreadsheet import guarded, guarded_optional

_ENTRIES_A_READ = 2000

_EVENT = {
    "user_id": "VARCHAR",
    "item_id": "VARCHAR",
    "type": "VARCHAR",
    "rating": "DOUBLE",
    "quantity": "DOUBLE",
    "timestamp": TIME,
    "event_id": "VARCHAR",
    "recommendation_id": "VARCHAR",
}
_ITEM = {
    "item_id": "VARCHAR",
    "title": "VARCHAR",
    "categories": LIST,
    "attributes": OBJECT,
    "available": "BOOLEAN",
    "available_until": TIME,
}
_GUARDS = {
    **dict.fromkeys(("user_id", "item_id", "title"), guarded),
    **dict.fromkeys(("type", "event_id", "recommendation_id"), guarded_optional),
}


def export_events(
    database: Database, path: Path, form: str | None = None, progress: Progress = ignore
) -> int:
    """As of one moment, in the order of arrival."""
    with writing(path, form, _EVENT) as output, database.read() as connection:
        end = read_head(connection).events
        for keys, *columns in read_columns(connection, events.with_ids().order_by(tables.events.c.key)):
            output.add(*_guarded(output, dict(zip(_EVENT, columns, strict=True))))
            progress("Exporting", output.rows, (keys[-1] + 1) / end)
    return output.rows


def export_items(database: Database, path: Path, form: str | None = None, progress: Progress = ignore) -> int:
    with writing(path, form, _ITEM) as output, database.read() as connection:
        end, after = read_head(connection).items, None
        while True:
            entries, after = catalog.page(connection, after, _ENTRIES_A_READ)
            fields = {name: [_cell(kind, entry[name]) for entry in entries] for name, kind in _ITEM.items()}
            output.add(*_guarded(output, fields))
            progress("Exporting", output.rows, 1 if after is None else after / end)
            if after is None:
                break
    return output.rows


def _guarded(output: Output, columns: Mapping[str, Sequence[Any]]) -> Iterator[Sequence[Any]]:
    return (
        output.texts(cells, _GUARDS[name]) if name in _GUARDS else cells for name, cells in columns.items()
    )


def _cell(kind: str, value: Any) -> Any:
    if kind == TIME:
        return value and to_microseconds(datetime.fromisoformat(value))
    return orjson.dumps(value).decode() if kind in (LIST, OBJECT) else value
