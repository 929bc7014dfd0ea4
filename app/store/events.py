"""Appending events, and reading them back."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, select

from app.domain.events import Event
from app.domain.fields import from_microseconds, to_microseconds
from app.engine.arrays import EVENT, NO_TIME, Events
from app.store import results, tables
from app.store.bulk import insert_columns, look_up
from app.store.database import now
from app.store.head import take
from app.store.names import ensure_keys, find_key

#: The columns of the events table after `key`: user, item and type keys, time, rating, quantity, event id,
#: recommendation id.
Row = tuple[int, int, int, int | None, float | None, float, str | None, str | None]

_columns = tables.events.c
_FOR_ENGINE = select(
    func.coalesce(_columns.time, NO_TIME),
    *(_columns.user_key, _columns.item_key, _columns.type_key, _columns.rating, _columns.quantity),
).order_by(_columns.key)
_IN_RANGE = _FOR_ENGINE.where(_columns.key >= bindparam("first"), _columns.key < bindparam("end"))
_IDENTITY = (_columns.user_key, _columns.item_key, _columns.type_key, _columns.event_id)


def append(connection: Connection, events: Sequence[Event]) -> list[bool]:
    """For each event, whether it was stored: false for a repeat of an `event_id`."""
    type_names = [event.type_name for event in events]
    users = ensure_keys(connection, tables.users, (event.user_id for event in events))
    items = ensure_keys(connection, tables.items, (event.item_id for event in events))
    types = ensure_keys(connection, tables.types, type_names)
    arrival = now()
    rows: list[Row] = [
        (
            users[event.user_id],
            items[event.item_id],
            types[type_name],
            to_microseconds(event.timestamp) if event.timestamp else arrival,
            event.rating,
            1.0 if event.quantity is None else event.quantity,
            event.event_id,
            event.recommendation_id,
        )
        for event, type_name in zip(events, type_names, strict=True)
    ]
    return append_rows(connection, rows)


def append_rows(connection: Connection, rows: Sequence[Row]) -> list[bool]:
    return append_columns(connection, list(zip(*rows, strict=True))) if rows else []


def append_columns(connection: Connection, columns: Sequence[Sequence[Any]]) -> list[bool]:
    """The one way in for events: a column for each part of a `Row`. Needs the write lock."""
    stored = _are_new(connection, columns) if any(columns[6]) else [True] * len(columns[0])
    if not all(stored):
        columns = [list(compress(column, stored)) for column in columns]
    if size := len(columns[0]):
        first = take(connection, "events", size)
        insert_columns(connection, tables.events, [range(first, first + size), *columns])
    if any(lists := columns[7]):
        results.credit(connection, list(compress(zip(columns[2], columns[3], lists, strict=True), lists)))
    return stored


def _are_new(connection: Connection, columns: Sequence[Sequence[Any]]) -> list[bool]:
    users, ids = zip(
        *dict.fromkeys(compress(zip(columns[0], columns[6], strict=True), columns[6])), strict=True
    )
    known = set(look_up(connection, _IDENTITY, user_key=users, event_id=ids))

    def is_new(*identity: Any) -> bool:
        repeated = identity[-1] is not None and identity in known
        known.add(identity)
        return not repeated

    return list(map(is_new, *columns[:3], columns[6]))


def read_range(connection: Connection, first: int, end: int) -> Events:
    return _array(connection, _IN_RANGE, first=first, end=end)


def read_users(connection: Connection, users: Sequence[int]) -> Events:
    return _array(connection, _FOR_ENGINE.where(_columns.user_key.in_(users)))


def _array(connection: Connection, statement: Select[Any], **values: int) -> Events:
    with connection.execute(statement, values) as result:
        # The driver's own tuples, which are twice as fast, and few enough at a time to let other threads run.
        parts = [np.array(rows, EVENT) for rows in iter(partial(result.cursor.fetchmany, 5000), [])]
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, EVENT), *parts])


def with_ids(*conditions: ColumnElement[bool]) -> Select[Any]:
    """The key, then the fields of `Event`, with the time in microseconds."""
    return (
        select(
            _columns.key,
            tables.users.c.id.label("user_id"),
            tables.items.c.id.label("item_id"),
            tables.types.c.id.label("type"),
            *(_columns.rating, _columns.quantity, _columns.time.label("timestamp")),
            *(_columns.event_id, _columns.recommendation_id),
        )
        .join(tables.users, tables.users.c.key == _columns.user_key)
        .join(tables.items, tables.items.c.key == _columns.item_key)
        .join(tables.types, tables.types.c.key == _columns.type_key)
        .where(*conditions)
    )


_OF_USER = (
    with_ids(_columns.user_key == bindparam("user"), _columns.key < bindparam("before"))
    .order_by(_columns.key.desc())
    .limit(bindparam("limit"))
)


def page_of_user(
    connection: Connection, user_id: str, before: int | None, limit: int
) -> tuple[list[dict[str, Any]], int | None]:
    """A user's events, the last stored first, and the `before` of the next page."""
    user = find_key(connection, tables.users, user_id)
    page = {"user": user, "before": 2**62 if before is None else before, "limit": limit + 1}
    rows: Sequence[Any] = [] if user is None else connection.execute(_OF_USER, page).all()
    events = [
        {
            "user_id": user_id,
            "item_id": item_id,
            "type": kind,
            "rating": rating,
            "quantity": quantity,
            "timestamp": None if time is None else from_microseconds(time),
            "event_id": event_id,
            "recommendation_id": list_id,
        }
        for _, _, item_id, kind, rating, quantity, time, event_id, list_id in rows[:limit]
    ]
    return events, rows[limit - 1].key if len(rows) > limit else None
