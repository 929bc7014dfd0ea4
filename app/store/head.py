"""The head of the change feed, and the small values that processes share."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from app.store import tables

_SELECT = "SELECT users, items, types, events, rewrites, catalog, model, snapshot FROM head"
_UPDATE = update(tables.head)


class Head(NamedTuple):
    """Each counter is the next key or revision to be handed out. Deleting rows does not lower it."""

    users: int = 0
    items: int = 0
    types: int = 0
    events: int = 0
    rewrites: int = 0
    catalog: int = 0
    #: The live model version.
    model: int | None = None
    #: The folder of the newest snapshot.
    snapshot: str | None = None


def read_head(connection: Connection) -> Head:
    return Head(*connection.exec_driver_sql(_SELECT).one())


def set_head(connection: Connection, **values: Any) -> None:
    connection.execute(_UPDATE, values)


def take(connection: Connection, counter: str, count: int = 1) -> int:
    """Reserves `count` keys or revisions, and gives the first."""
    statement = f"UPDATE head SET {counter} = {counter} + {count:d} RETURNING {counter}"
    return int(connection.exec_driver_sql(statement).scalar_one()) - count


def get_state(connection: Connection, name: str, default: Any = None) -> Any:
    value = connection.scalar(select(tables.state.c.value).where(tables.state.c.name == name))
    return default if value is None else value


def set_state(connection: Connection, name: str, value: Any) -> None:
    connection.execute(delete(tables.state).where(tables.state.c.name == name))
    connection.execute(insert(tables.state).values(name=name, value=value))
