"""The catalog in memory, as columns that rules are evaluated on."""

import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import orjson

from app.domain.errors import InvalidError
from app.domain.items import kind_of, values_of
from app.domain.lists import Condition
from app.engine.arrays import Floats, Indexes, Mask, with_room
from app.engine.catalog.column import Column
from app.engine.catalog.content import ContentIndex

Entry = dict[str, Any]


class Catalog:
    """One thread writes, any number read. A `size` is the number of items asked about; `grow` came first."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[int, bytes] = {}
        self._listed = np.zeros(0, np.bool_)
        self._deleted = np.zeros(0, np.bool_)
        #: When each item stops being available, in epoch seconds; and the same as a mask, until `_next_end`.
        self._ends = np.zeros(0)
        self._available = np.zeros(0, np.bool_)
        self._next_end = np.inf
        self._categories = Column()
        self._columns: dict[str, Column] = {}
        self._kinds: dict[str, set[str]] = {}
        self._content = ContentIndex()

    def __len__(self) -> int:
        return len(self._entries)

    def grow(self, size: int) -> None:
        with self._lock:
            self._listed, self._deleted = with_room(self._listed, size), with_room(self._deleted, size)
            self._ends = with_room(self._ends, size, np.inf)
            self._available = with_room(self._available, size, True)

    def note_attributes(self, kinds: Iterable[tuple[str, str]]) -> None:
        """The names and kinds of every attribute that an item has ever had."""
        with self._lock:
            for name, kind in kinds:
                self._kinds.setdefault(name, set()).add(kind)

    def set(self, item: int, encoded: bytes | None) -> None:
        """`encoded` is the entry as JSON, or None for a deleted item."""
        old, new = self.entry(item), None if encoded is None else orjson.loads(encoded)
        with self._lock:
            if encoded is None:
                self._entries.pop(item, None)
            else:
                self._entries[item] = encoded
            self._listed[item], self._deleted[item] = new is not None, new is None
            end = self._ends[item] = _end_of(new)
            self._available[item] = end > time.time()
            if self._available[item]:
                self._next_end = min(self._next_end, end)
            self._categories.set(item, _categories_of(old), _categories_of(new))
            for name, column in self._columns.items():
                column.set(item, _values_of(old, name), _values_of(new, name))
            self._content.set(item, old, new)

    def entry(self, item: int) -> Entry | None:
        encoded = self._entries.get(item)
        return None if encoded is None else orjson.loads(encoded)

    def listed(self, size: int) -> Mask:
        return self._listed[:size]

    def is_deleted(self, item: int) -> bool:
        return bool(self._deleted[item])

    def available(self, size: int) -> Mask:
        """Neither deleted, marked unavailable nor expired. True for an item with no entry."""
        if time.time() >= self._next_end:
            with self._lock:
                self._available = self._ends > time.time()
                self._next_end = self._ends[self._available].min(initial=np.inf)
        return self._available[:size]

    def keep_in_any(self, passing: Mask, categories: Sequence[str]) -> None:
        with self._lock:
            self._categories.narrow(passing, "in", categories)

    def keep_matching(
        self, passing: Mask, conditions: Mapping[str, Condition], field: str = "filter"
    ) -> None:
        with self._lock:
            for name, condition in conditions.items():
                for test, operand in condition.tests():
                    self._check(f"{field}.{name}", name, test, operand)
                    self._column(name).narrow(passing, test, operand)

    def _check(self, field: str, name: str, test: str, operand: Any) -> None:
        if name not in self._kinds:
            raise InvalidError(f"{field}: no item has ever had this attribute")
        for kind in map(kind_of, values_of(operand)):
            if kind not in self._kinds[name]:
                held = " or ".join(sorted(self._kinds[name]))
                raise InvalidError(f"{field}: its values are of type {held}, and `{test}` was given {kind}")
            if kind == "boolean" and test.startswith(("lt", "gt")):
                raise InvalidError(f"{field}: booleans have no order; use `eq` or `ne`")

    def _column(self, name: str) -> Column:
        """Made at the first filter on it, so that attributes never filtered on cost nothing."""
        if name not in self._columns:
            column = self._columns[name] = Column()
            for item, encoded in self._entries.items():
                column.set(item, [], _values_of(orjson.loads(encoded), name))
        return self._columns[name]

    def likeness(self, item: int, size: int) -> Floats:
        with self._lock:
            return self._content.likeness(self.entry(item), size)

    def category_overlap(self, item: int, others: Indexes) -> Floats:
        """The share of an item's categories that each of the others is in."""
        categories = _categories_of(self.entry(item))
        size = int(others.max()) + 1
        held = np.zeros(len(others), np.float32)
        for category in categories:
            self.keep_in_any(members := np.ones(size, np.bool_), [category])
            held += members[others]
        return held / np.float32(len(categories) or 1)


def _end_of(entry: Entry | None) -> float:
    if entry is None or not entry["available"]:
        return -np.inf
    return (
        datetime.fromisoformat(entry["available_until"]).timestamp() if entry["available_until"] else np.inf
    )


def _categories_of(entry: Entry | None) -> list[str]:
    return entry["categories"] if entry else []


def _values_of(entry: Entry | None, name: str) -> Sequence[Any]:
    return values_of(entry["attributes"].get(name)) if entry else []
