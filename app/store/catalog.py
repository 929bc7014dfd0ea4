"""The stored catalog."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson
from pydantic import ValidationError
from sqlalchemy import BigInteger, Connection, delete, literal, select

from app.domain.errors import InvalidError, NotFoundError, describe
from app.domain.items import MAX_ATTRIBUTE_NAMES, Item, ItemFields, kind_of, values_of
from app.store import tables
from app.store.bulk import chunks, insert_rows
from app.store.head import take
from app.store.names import ensure_keys, find_key

Entry = dict[str, Any]

_catalog = tables.catalog
_CHANGES_A_READ = 10_000


def put(connection: Connection, items: Sequence[Item]) -> None:
    """Replaces each item's entry; the last of an id wins. Every change here needs the write lock."""
    _note_attributes(connection, items)
    _store(connection, {item.item_id: item.entry() for item in items})


def patch(connection: Connection, item_id: str, changes: ItemFields) -> Entry:
    """Changes the fields given, and the attributes given. An item known only from events gets an entry."""
    key = find_key(connection, tables.items, item_id)
    stored = connection.execute(select(_catalog.c.entry).where(_catalog.c.item_key == key)).first()
    if key is None or (stored and stored.entry is None):
        raise NotFoundError("item_id: no such item, or it was deleted. Use PUT to create it.")
    before = orjson.loads(stored.entry) if stored else {}
    attributes = before.get("attributes", {}) | changes.attributes
    after = before | changes.model_dump(exclude_unset=True) | {"item_id": item_id}
    after["attributes"] = {name: value for name, value in attributes.items() if value is not None}
    try:
        item = Item.model_validate(after)
    except ValidationError as error:
        raise InvalidError(describe(error.errors())) from None
    put(connection, [item])
    return item.entry()


def remove(connection: Connection, item_id: str) -> None:
    """Leaves a mark, so that later events don't bring the item back."""
    _store(connection, {item_id: None})


def _store(connection: Connection, entries: dict[str, Entry | None]) -> None:
    keys = ensure_keys(connection, tables.items, entries)
    for chunk in chunks(list(keys.values())):
        connection.execute(delete(_catalog).where(_catalog.c.item_key.in_(chunk)))
    rows = [
        (keys[name], revision, orjson.dumps(entry).decode(), f"{name}\n{entry['title'] or ''}".casefold())
        if entry
        else (keys[name], revision, None, None)
        for revision, (name, entry) in enumerate(entries.items(), take(connection, "catalog", len(entries)))
    ]
    insert_rows(connection, _catalog, rows)


def _note_attributes(connection: Connection, items: Sequence[Item]) -> None:
    known = attribute_kinds(connection)
    used = {
        (name, kind_of(part))
        for item in items
        for name, value in item.attributes.items()
        for part in values_of(value)
    }
    check_attribute_names({name for name, _ in known | used})
    insert_rows(connection, tables.attributes, list(used - known))


def check_attribute_names(names: set[str]) -> None:
    if len(names) > MAX_ATTRIBUTE_NAMES:
        raise InvalidError(f"attributes: a catalog may use at most {MAX_ATTRIBUTE_NAMES} different names")


def attribute_kinds(connection: Connection) -> set[tuple[str, str]]:
    return {(name, kind) for name, kind in connection.execute(select(tables.attributes))}


def get(connection: Connection, item_id: str) -> Entry:
    key = find_key(connection, tables.items, item_id)
    entry = connection.scalar(select(_catalog.c.entry).where(_catalog.c.item_key == key))
    if entry is None:
        raise NotFoundError("item_id: the catalog has no such item")
    return dict(orjson.loads(entry))


def page(
    connection: Connection, after: int | None, limit: int, search: str = ""
) -> tuple[list[Entry], int | None]:
    """Entries in order of creation whose id or title holds every word of `search`, and the next `after`."""
    start = literal(-1 if after is None else after, BigInteger)  # Any cursor fits, not just a real key.
    words = (_catalog.c.search.contains(word, autoescape=True) for word in search.casefold().split())
    rows = connection.execute(
        select(_catalog.c.item_key, _catalog.c.entry)
        .where(_catalog.c.item_key > start, _catalog.c.entry.is_not(None), *words)
        .order_by(_catalog.c.item_key)
        .limit(limit + 1)
    ).all()
    return [orjson.loads(row.entry) for row in rows[:limit]], rows[limit - 1][0] if len(
        rows
    ) > limit else None


def changes(connection: Connection, first: int) -> Iterator[tuple[int, str | None]]:
    """The key and JSON entry of each item changed from this revision on; None for a deleted one."""
    statement = select(_catalog.c.revision, _catalog.c.item_key, _catalog.c.entry).order_by(
        _catalog.c.revision
    )
    while True:
        rows = connection.execute(statement.where(_catalog.c.revision >= first).limit(_CHANGES_A_READ)).all()
        yield from ((row.item_key, row.entry) for row in rows)
        if len(rows) < _CHANGES_A_READ:
            return
        first = rows[-1].revision + 1
