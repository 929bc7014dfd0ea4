"""What an import needs of the store, to count nothing twice."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, delete, or_, select

from app.store import tables
from app.store.bulk import chunks, read_columns
from app.store.rewrites import mark_rewritten

_events = tables.events.c


def events_of(
    connection: Connection, users: Sequence[int], earliest: int, latest: int
) -> Iterator[list[tuple[Any, ...]]]:
    """In batches of columns, these users' rows that lie in a span of time, have no time, or have an event id."""
    comparable = or_(
        _events.time.between(earliest, latest), _events.time.is_(None), _events.event_id.is_not(None)
    )
    return read_columns(connection, select(tables.events).where(_events.user_key.in_(users), comparable))


def remove_events(connection: Connection, keys: Sequence[int]) -> int:
    """Gives the number removed. Needs the write lock."""
    owners: list[int] = []
    for chunk in chunks(keys):
        owners += connection.scalars(
            delete(tables.events).where(_events.key.in_(chunk)).returning(_events.user_key)
        )
    if owners:
        mark_rewritten(connection, sorted(set(owners)))
    return len(owners)
