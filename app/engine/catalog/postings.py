"""The items under each label."""

from array import array
from collections import defaultdict
from collections.abc import Hashable, KeysView, Set
from functools import partial

import numpy as np

from app.engine.arrays import Indexes


class Postings:
    """Four bytes an entry. Not thread-safe."""

    def __init__(self) -> None:
        self._items: dict[Hashable, array[int]] = defaultdict(partial(array, "i"))

    def labels(self) -> KeysView[Hashable]:
        return self._items.keys()

    def count(self, label: Hashable) -> int:
        return len(self._items.get(label, ()))

    def of(self, label: Hashable) -> Indexes:
        return np.array(self._items.get(label, ()), np.int32)

    def relabel(self, item: int, old: Set[Hashable], new: Set[Hashable]) -> None:
        for label in old - new if old else ():
            items = self._items[label]
            items[int((np.frombuffer(items, np.int32) == item).argmax())] = items[-1]
            items.pop()
            if not items:
                del self._items[label]
        for label in new - old if old else new:
            self._items[label].append(item)
