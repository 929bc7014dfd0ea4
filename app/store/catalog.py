"""The stored catalog."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import orjson
from pydantic import ValidationError
from sqlalchemy import BigInteger, Connection, bindparam, delete, literal, select

from app.domain.errors import InvalidError, NextpickError, NotFoundError, describe
from app.domain.items import MAX_ATTRIBUTE_NAMES, Entry, Item, ItemFields, kind_of, values_of
from app.store import tables
from app.store.bulk import chunks, insert_rows, look_up
from app.store.head import take
from app.store.names import ensure_keys, find_keys

_catalog = tables.catalog
_CHANGES_A_READ = 10_000
_DELETE = delete(_catalog).where(_catalog.c.item_key.in_(bindparam("keys", expanding=True)))
_CHANGES = (
    select(_catalog.c.revision, _catalog.c.item_key, _catalog.c.entry)
    .where(_catalog.c.revision >= bindparam("first"))
    .order_by(_catalog.c.revision)
    .limit(_CHANGES_A_READ)
)


class Edit(NamedTuple):
    item_id: str
    fields: ItemFields
    #: Otherwise only the fields and attributes given change. An item known only from events then gets an entry.
    replaces: bool


def put(connection: Connection, items: Sequence[Item]) -> None:
    """Replaces each item's entry; the last of an id wins. Every change here needs the write lock."""
    put_entries(connection, {item.item_id: item.entry() for item in items})


def put_entries(connection: Connection, entries: Mapping[str, Entry]) -> None:
    """`put`, for entries that came from `Item.entry`."""
    _note_attributes(connection, entries.values(), attribute_kinds(connection))
    _store(connection, entries)


def edit(connection: Connection, edits: Sequence[Edit]) -> list[Entry | NextpickError]:
    """Each edit, in order, gives its entry, or is refused by itself."""
    stored, kinds = texts_of(connection, [edit.item_id for edit in edits]), attribute_kinds(connection)
    entries: dict[str, Entry] = {}
    outcomes: list[Entry | NextpickError] = []
    for item_id, fields, replaces in edits:
        try:
            before = {} if replaces else entries.get(item_id) or orjson.loads(stored.get(item_id) or "null")
            entry = _changed(item_id, before, fields)
            _note_attributes(connection, [entry], kinds)
            outcomes.append(entry)
            entries[item_id] = entry
        except NextpickError as error:
            outcomes.append(error)
    _store(connection, entries)
    return outcomes


def _changed(item_id: str, before: Entry | None, changes: ItemFields) -> Entry:
    if before is None:
        raise NotFoundError("item_id: no such item, or it was deleted. Use PUT to create it.")
    attributes = before.get("attributes", {}) | changes.attributes
    after = before | {name: getattr(changes, name) for name in changes.model_fields_set}
    after["attributes"] = {name: value for name, value in attributes.items() if value is not None}
    try:
        return Item.model_validate(after | {"item_id": item_id}).entry()
    except ValidationError as error:
        raise InvalidError(describe(error.errors())) from None


def remove(connection: Connection, item_id: str) -> None:
    """Leaves a mark, so that later events don't bring the item back."""
    _store(connection, {item_id: None})


def texts_of(connection: Connection, item_ids: Iterable[str]) -> dict[str, str | None]:
    """The JSON of each item that was ever named: `{}` where it has no entry, None where that was deleted."""
    keys = find_keys(connection, tables.items, set(item_ids))
    texts = dict(look_up(connection, (_catalog.c.item_key, _catalog.c.entry), item_key=list(keys.values())))
    return {name: texts.get(key, "{}") for name, key in keys.items()}


def _store(connection: Connection, entries: Mapping[str, Entry | None]) -> None:
    keys = ensure_keys(connection, tables.items, entries)
    for chunk in chunks(list(keys.values())):
        connection.execute(_DELETE, {"keys": chunk})
    rows = [
        (keys[name], revision, orjson.dumps(entry).decode(), f"{name}\n{entry['title'] or ''}".casefold())
        if entry
        else (keys[name], revision, None, None)
        for revision, (name, entry) in enumerate(entries.items(), take(connection, "catalog", len(entries)))
    ]
    insert_rows(connection, _catalog, rows)


def _note_attributes(connection: Connection, entries: Collection[Entry], known: set[tuple[str, str]]) -> None:
    """Stores the names and kinds that are not `known`, and adds them to it."""
    used = {
        (name, kind_of(part))
        for entry in entries
        for name, value in entry["attributes"].items()
        for part in values_of(value)
    }
    if new := used - known:
        check_attribute_names({name for name, _ in known | new})
        insert_rows(connection, tables.attributes, list(new))
        known |= new


def check_attribute_names(names: set[str]) -> None:
    if len(names) > MAX_ATTRIBUTE_NAMES:
        raise InvalidError(f"attributes: a catalog may use at most {MAX_ATTRIBUTE_NAMES} different names")


def attribute_kinds(connection: Connection) -> set[tuple[str, str]]:
    return {(name, kind) for name, kind in connection.exec_driver_sql("SELECT name, kind FROM attributes")}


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
    entries = [orjson.loads(row.entry) for row in rows[:limit]]
    return entries, rows[limit - 1].item_key if len(rows) > limit else None


def changes(connection: Connection, first: int) -> Iterator[tuple[int, str | None]]:
    """The key and JSON entry of each item changed from this revision on; None for a deleted one."""
    while True:
        rows = connection.execute(_CHANGES, {"first": first}).all()
        yield from ((key, entry) for _, key, entry in rows)
        if len(rows) < _CHANGES_A_READ:
            return
        first = rows[-1].revision + 1
