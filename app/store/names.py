"""Ids and their keys, for users, items and event types."""

from collections.abc import Iterable

from sqlalchemy import Connection, Table, select

from app.store.bulk import insert_rows, look_up
from app.store.head import take


def find_keys(connection: Connection, table: Table, ids: Iterable[str]) -> dict[str, int]:
    return dict(look_up(connection, (table.c.id, table.c.key), id=list(ids)))


def find_key(connection: Connection, table: Table, name: str) -> int | None:
    return find_keys(connection, table, [name]).get(name)


def containing(connection: Connection, table: Table, part: str, limit: int) -> list[str]:
    """Some ids that hold `part`, in any letter case."""
    matching = select(table.c.id).where(table.c.id.icontains(part, autoescape=True))
    return list(connection.scalars(matching.order_by(table.c.key).limit(limit)))


def ensure_keys(connection: Connection, table: Table, ids: Iterable[str]) -> dict[str, int]:
    """The key of each id; new ones are made in order of first appearance. Needs the write lock."""
    distinct = dict.fromkeys(ids)
    keys = find_keys(connection, table, distinct)
    if new := [name for name in distinct if name not in keys]:
        rows = list(enumerate(new, take(connection, table.name, len(new))))
        insert_rows(connection, table, rows)
        keys.update((name, key) for key, name in rows)
    return keys


def ids_from(connection: Connection, table: Table, first: int, end: int) -> list[str]:
    """The ids with keys in this range, with an empty string for each erased one."""
    ids = [""] * (end - first)
    if ids:
        for key, name in connection.execute(select(table).where(table.c.key >= first, table.c.key < end)):
            ids[key - first] = name
    return ids
