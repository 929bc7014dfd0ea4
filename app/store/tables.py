"""The SQL tables. A change here needs a migration.

Keys count up from zero, are handed out by `head` under the write lock, and are never reused. So they commit
in order, and a user's or item's key serves as its matrix index. Times are microseconds since the epoch.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()

#: SQLite uses a primary key as the row id only if its type is spelled INTEGER, which has 64 bits there.
_Long = BigInteger().with_variant(Integer, "sqlite")

#: One row: how far the change feed has come, and what is live. Every writer locks it.
head = Table(
    "head",
    metadata,
    Column("users", BigInteger, nullable=False),
    Column("items", BigInteger, nullable=False),
    Column("types", BigInteger, nullable=False),
    Column("events", BigInteger, nullable=False),
    Column("rewrites", BigInteger, nullable=False),
    Column("catalog", BigInteger, nullable=False),
    Column("model", Integer),
    Column("snapshot", Text),
    Column("id", Integer, primary_key=True, autoincrement=False),
)


def _names(table: str) -> Table:
    return Table(
        table,
        metadata,
        Column("key", Integer, primary_key=True, autoincrement=False),
        Column("id", Text, nullable=False),
        Index(f"{table}_by_id", "id", unique=True),
    )


users, items, types = _names("users"), _names("items"), _names("types")

_HAS_EVENT_ID = text("event_id IS NOT NULL")

events = Table(
    "events",
    metadata,
    Column("key", _Long, primary_key=True, autoincrement=False),
    Column("user_key", Integer, nullable=False),
    Column("item_key", Integer, nullable=False),
    Column("type_key", Integer, nullable=False),
    Column("time", BigInteger),
    Column("rating", Double),
    Column("quantity", Double, nullable=False),
    Column("event_id", Text),
    Column("recommendation_id", Text),
    Index("events_by_user", "user_key"),
    Index(
        "events_once",
        *("user_key", "event_id", "item_key", "type_key"),  # The user first: an import then writes few pages.
        unique=True,
        sqlite_where=_HAS_EVENT_ID,
        postgresql_where=_HAS_EVENT_ID,
    ),
)

#: The users whose stored events changed other than by an append. Followers read them again.
rewrites = Table(
    "rewrites",
    metadata,
    Column("user_key", Integer, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
    Column("erased", Boolean, nullable=False),
    Index("rewrites_by_revision", "revision"),
)

catalog = Table(
    "catalog",
    metadata,
    Column("item_key", Integer, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
    Column("entry", Text),  # JSON. Null for a deleted item.
    Column("search", Text),  # The id and the title, case-folded.
    Index("catalog_by_revision", "revision"),
)

#: Every attribute that an item has ever had, so that a filter on any other can be refused.
attributes = Table(
    "attributes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
)

models = Table(
    "models",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("folder", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("facts", JSON, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", _Long, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("trigger", Text, nullable=False),
    Column("request", JSON, nullable=False),
    Column("status", Text, nullable=False),
    Column("progress", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("lease", Text),
    Column("lease_until", BigInteger),
    Column("model", Integer),
    Column("promoted", Boolean),
    Column("error", Text),
    Column("created_at", BigInteger, nullable=False),
    Column("started_at", BigInteger),
    Column("finished_at", BigInteger),
)

#: By day since the epoch: the lists that each model served, and the events of each type that they led to.
results = Table(
    "results",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("model", Integer, primary_key=True, autoincrement=False),
    Column("type_key", Integer, primary_key=True, autoincrement=False),
    Column("total", BigInteger, nullable=False),
)

#: Small named values that all processes share.
state = Table(
    "state",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)
