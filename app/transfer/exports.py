"""Exporting what is stored. Each function gives the number of rows written."""

from pathlib import Path

import orjson
from pydantic import TypeAdapter

from app.domain.fields import Moment, to_microseconds
from app.store import catalog, events, tables
from app.store.database import Database
from app.store.head import read_head
from app.transfer.output import LIST, OBJECT, TIME, writing
from app.transfer.report import Progress, ignore

_ROWS_A_READ = 20_000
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
_moment = TypeAdapter(Moment).validate_python


def export_events(
    database: Database, path: Path, form: str | None = None, progress: Progress = ignore
) -> int:
    """As of one moment, by user, and each user's in the order of arrival."""
    with writing(path, form, _EVENT, "user_id") as output, database.read() as connection:
        end = read_head(connection).events
        statement = events.with_ids().order_by(tables.events.c.key).execution_options(yield_per=_ROWS_A_READ)
        for rows in connection.execute(statement).partitions():
            keys, *columns = zip(*rows, strict=True)
            kinds = zip(_EVENT.values(), columns, strict=True)
            output.add(*(output.texts(column) if kind == "VARCHAR" else column for kind, column in kinds))
            progress("Exporting", output.rows, (keys[-1] + 1) / end)
    return output.rows


def export_items(database: Database, path: Path, form: str | None = None, progress: Progress = ignore) -> int:
    with writing(path, form, _ITEM, "item_id") as output, database.read() as connection:
        end, after = read_head(connection).items, None
        while True:
            entries, after = catalog.page(connection, after, _ENTRIES_A_READ)
            fields = {name: [entry[name] for entry in entries] for name in _ITEM}
            output.add(
                *(output.texts(fields[name]) for name in ("item_id", "title")),
                *(
                    [orjson.dumps(value).decode() for value in fields[name]]
                    for name in ("categories", "attributes")
                ),
                fields["available"],
                [time and to_microseconds(_moment(time)) for time in fields["available_until"]],
            )
            progress("Exporting", output.rows, 1 if after is None else after / end)
            if after is None:
                break
    return output.rows
