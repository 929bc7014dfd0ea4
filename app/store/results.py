"""Daily counts of the lists served and of the events that they led to. They name no user."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, Row, select, text

from app.engine.arrays import DAY
from app.store import tables

#: In place of an event type's key.
_LISTS = -1
#: As `serving.lists` makes them.
_LIST_ID = re.compile(r"m([0-9]{1,9})-")
_ADD = text(
    """INSERT INTO results (day, model, type_key, total) VALUES (:day, :model, :type_key, :total)
    ON CONFLICT (day, model, type_key) DO UPDATE SET total = results.total + excluded.total"""
)

_results = tables.results.c


def count_lists(connection: Connection, time: int, by_model: Mapping[int, int]) -> None:
    """Model 0 stands for none."""
    _add(connection, {(time // DAY, model, _LISTS): total for model, total in by_model.items()})


def credit(connection: Connection, events: Iterable[tuple[int, int | None, str]]) -> None:
    """Each event is a type key, a time and a recommendation id. An id that we did not make counts nowhere."""
    credited = (
        (time // DAY, int(made[1]), type_key)
        for type_key, time, list_id in events
        if time is not None and (made := _LIST_ID.match(list_id))
    )
    _add(connection, Counter(credited))


def _add(connection: Connection, totals: Mapping[tuple[int, int, int], int]) -> None:
    if totals:
        rows = [dict(zip(_results.keys(), (*key, total), strict=True)) for key, total in totals.items()]
        connection.execute(_ADD, rows)


def since(connection: Connection, first_day: int) -> list[Row[int, int, str | None, int]]:
    """The day since the epoch, the model, the event type (None for lists), and the count."""
    statement = (
        select(_results.day, _results.model, tables.types.c.id, _results.total)
        .outerjoin(tables.types, tables.types.c.key == _results.type_key)
        .where(_results.day >= first_day)
    )
    return list(connection.execute(statement))
