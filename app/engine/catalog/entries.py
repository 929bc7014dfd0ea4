"""The catalog in memory, with the indexes that rules are evaluated on."""

import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import orjson

from app.domain.errors import InvalidError
from app.domain.items import Entry, kind_of, values_of
from app.domain.lists import Condition
from app.engine.arrays import Floats, Indexes, Mask, with_room
from app.engine.catalog.column import Column
from app.engine.catalog.content import ContentIndex

#: The names of two indexes. Any other is named for its attribute, and no attribute's name has a line break.
CATEGORIES, CONTENT = "\ncategories", "\ncontent"


class Catalog:
    """One thread writes, any number read. A `size` is the number of items asked about; `grow` came first.

    An index is built when it is first needed, so one that is never used costs nothing.
    """

    def __init__(self, indexes: Iterable[str] = ()) -> None:
        self._lock, self._building = threading.Lock(), threading.Lock()
        self._entries: list[bytes | None] = []
        self._listed = np.zeros(0, np.bool_)
        #: When each item stops being available, in epoch seconds; and the same as a mask, until `_next_end`.
        self._ends = np.zeros(0)
        self._available = np.zeros(0, np.bool_)
        self._next_end = np.inf
        self._kinds: dict[str, set[str]] = {}
        self._indexes = {name: _new_index(name) for name in indexes}
        #: While an index is built, the changes that it misses.
        self._missed: list[tuple[int, Entry | None, Entry | None]] | None = None

    def __len__(self) -> int:
        return int(np.count_nonzero(self._listed))

    def grow(self, size: int) -> None:
        with self._lock:
            self._entries += [None] * (size - len(self._entries))
            self._listed, self._ends = with_room(self._listed, size), with_room(self._ends, size, np.inf)
            self._available = with_room(self._available, size, True)

    def note_attributes(self, kinds: Iterable[tuple[str, str]]) -> None:
        """The names and kinds of every attribute that an item has ever had."""
        with self._lock:
            for name, kind in kinds:
                self._kinds.setdefault(name, set()).add(kind)

    def set(self, item: int, encoded: bytes | None) -> None:
        """`encoded` is the entry as JSON, or None for a deleted item."""
        if encoded and encoded == self._entries[item]:
            return
        old, new = self.entry(item), _decoded(encoded)
        with self._lock:
            self._entries[item], self._listed[item] = encoded, new is not None
            end = self._ends[item] = _end_of(new)
            available = self._available[item] = end > time.time()
            if available and end < self._next_end:
                self._next_end = end
            for index in self._indexes.values():
                index.set(item, old, new)
            if self._missed is not None:
                self._missed.append((item, old, new))

    def entry(self, item: int) -> Entry | None:
        return _decoded(self._entries[item])

    def listed(self, size: int) -> Mask:
        return self._listed[:size]

    def is_deleted(self, item: int) -> bool:
        return bool(self._entries[item] is None and self._ends[item] < 0)

    def available(self, size: int) -> Mask:
        """Neither deleted, marked unavailable nor expired. True for an item with no entry."""
        if time.time() >= self._next_end:
            with self._lock:
                self._available = self._ends > time.time()
                self._next_end = self._ends[self._available].min(initial=np.inf)
        return self._available[:size]

    def keep_in_any(self, passing: Mask, categories: Sequence[str]) -> None:
        column = self._index(CATEGORIES)
        with self._lock:
            column.narrow(passing, "in", categories)

    def keep_matching(
        self, passing: Mask, conditions: Mapping[str, Condition], field: str = "filter"
    ) -> None:
        for name, condition in conditions.items():
            for test, operand in condition.tests():
                self._check(f"{field}.{name}", name, test, operand)
                column = self._index(name)
                with self._lock:
                    column.narrow(passing, test, operand)

    def _check(self, field: str, name: str, test: str, operand: Any) -> None:
        if name not in self._kinds:
            raise InvalidError(f"{field}: no item has ever had this attribute")
        for kind in map(kind_of, values_of(operand)):
            if kind not in self._kinds[name]:
                held = " or ".join(sorted(self._kinds[name]))
                raise InvalidError(f"{field}: its values are of type {held}, and `{test}` was given {kind}")
            if kind == "boolean" and test.startswith(("lt", "gt")):
                raise InvalidError(f"{field}: booleans have no order; use `eq` or `ne`")

    def likeness(self, item: int, size: int) -> Floats:
        content: ContentIndex = self._index(CONTENT)
        with self._lock:
            return content.likeness(self.entry(item), size)

    def category_overlap(self, items: Indexes) -> Floats:
        """(items, items): the share of the first one's categories that the second is in."""
        columns: dict[str, int] = {}
        cells = [
            (row, columns.setdefault(category, len(columns)))
            for row, entry in enumerate(map(self.entry, items.tolist()))
            for category in (entry["categories"] if entry else ())
        ]
        members = np.zeros((len(items), len(columns)), np.float32)
        members[*np.array(cells, np.intp).reshape(-1, 2).T] = 1
        overlap: Floats = (members / members.sum(axis=1, keepdims=True).clip(1)) @ members.T
        return overlap

    def has_index(self, name: str) -> bool:
        return name in self._indexes

    def _index(self, name: str) -> Any:
        if name not in self._indexes:
            with self._building:
                if name not in self._indexes:
                    self._build(name)
        return self._indexes[name]

    def _build(self, name: str) -> None:
        """Outside the lock, so that other requests and changes go on meanwhile."""
        index = _new_index(name)
        with self._lock:
            entries, self._missed = self._entries.copy(), []
        for item, encoded in enumerate(entries):
            if encoded:
                index.set(item, None, orjson.loads(encoded))
        with self._lock:
            for change in self._missed:
                index.set(*change)
            self._indexes[name], self._missed = index, None


def _new_index(name: str) -> Column | ContentIndex:
    if name == CONTENT:
        return ContentIndex()
    return Column(_categories if name == CATEGORIES else partial(_attribute, name))


def _categories(entry: Entry) -> Sequence[Any]:
    return values_of(entry["categories"])


def _attribute(name: str, entry: Entry) -> Sequence[Any]:
    return values_of(entry["attributes"].get(name))


def _decoded(encoded: bytes | None) -> Entry | None:
    return None if encoded is None else orjson.loads(encoded)


def _end_of(entry: Entry | None) -> float:
    if entry is None or not entry["available"]:
        return -np.inf
    until = entry["available_until"]
    return datetime.fromisoformat(until).timestamp() if until else np.inf
