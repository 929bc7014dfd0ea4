"""One attribute across the catalog, laid out so that a condition is a pass over an array."""

import operator
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from app.domain.items import Kind, Scalar, kind_of
from app.engine.arrays import Mask, with_room
from app.engine.catalog.postings import Postings

#: The kind goes with the value because Python takes `True` and `1` for the same key.
_Label = tuple[Kind, Scalar]
_ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "lt": operator.lt,
    "lte": operator.le,
    "gt": operator.gt,
    "gte": operator.ge,
}
_MASKS_KEPT = 64


class Column:
    """A lone number is kept in an array. Every other value is a label, and the masks of recent conditions on
    labels are kept up to date item by item. An item with several values passes if any does. Not thread-safe.
    """

    def __init__(self) -> None:
        self._numbers = np.empty(0)
        self._postings = Postings()
        self._masks: OrderedDict[tuple[str, Any], Mask] = OrderedDict()

    def set(self, item: int, old: Sequence[Scalar], new: Sequence[Scalar]) -> None:
        (_, old_labels), (number, labels) = _split(old), _split(new)
        if number is not None or item < len(self._numbers):
            self._numbers = with_room(self._numbers, item + 1, np.nan)
            self._numbers[item] = np.nan if number is None else number
        if labels != old_labels:
            self._postings.relabel(item, old_labels, labels)
            for test in self._masks:
                mask = self._masks[test] = with_room(self._masks[test], item + 1)
                mask[item] = any(_passes(label, *test) for label in labels)

    def test(self, name: str, operand: Any, size: int) -> Mask:
        """Which of the first `size` items pass. `name` is an operator of `Condition`."""
        if name in ("ne", "not_in"):
            return ~self.test("eq" if name == "ne" else "in", operand, size)
        values = operand if name == "in" else [operand]
        labels = [(kind_of(value), value) for value in values]
        passing = np.zeros(size, np.bool_)
        numbers, wanted = self._numbers[:size], [float(value) for kind, value in labels if kind == "number"]
        if wanted:
            ordered = name in _ORDERS
            passing[: len(numbers)] = (
                _ORDERS[name](numbers, wanted[0]) if ordered else np.isin(numbers, wanted)
            )
        if self._postings.labels():
            mask = self._mask(name, labels[0]) if name in _ORDERS else self._mask("in", frozenset(labels))
            passing[: len(mask)] |= mask[:size]
        return passing

    def _mask(self, name: str, operand: Any) -> Mask:
        if (name, operand) not in self._masks:
            labels: Any = operand if name == "in" else self._postings.labels()
            found = [self._postings.of(label) for label in labels if _passes(label, name, operand)]
            items = np.concatenate([np.empty(0, np.int32), *found])
            mask = self._masks[name, operand] = np.zeros(items.max(initial=-1) + 1, np.bool_)
            mask[items] = True
            if len(self._masks) > _MASKS_KEPT:
                self._masks.popitem(last=False)
        self._masks.move_to_end((name, operand))
        return self._masks[name, operand]


def _split(values: Sequence[Scalar]) -> tuple[float | None, list[_Label]]:
    if len(values) == 1 and kind_of(values[0]) == "number" and abs(float(values[0])) < 2**53:
        return float(values[0]), []
    return None, [(kind_of(value), value) for value in values]


def _passes(label: _Label, name: str, operand: Any) -> bool:
    if name == "in":
        return label in operand
    return label[0] == operand[0] and bool(_ORDERS[name](label[1], operand[1]))
