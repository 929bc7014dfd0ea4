"""One attribute across the catalog, laid out so that a condition is a pass over an array."""

import operator
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from app.domain.items import Entry, Kind, Scalar, kind_of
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
#: The number of masks kept: as many as fit these bytes, within these bounds.
_MASK_BYTES, _FEWEST_MASKS, _MOST_MASKS = 8_000_000, 8, 64


class Column:
    """A lone number is kept in an array, and any other value in postings. The masks of recent conditions are
    kept up to date item by item. An item with several values passes if any does. Not thread-safe.
    """

    def __init__(self, read: Callable[[Entry], Sequence[Scalar]]) -> None:
        self._read = read
        self._numbers = np.empty(0)
        self._postings = Postings()
        self._masks: OrderedDict[tuple[str, Any], Mask] = OrderedDict()

    def set(self, item: int, old: Entry | None, new: Entry | None) -> None:
        before, after = _labels(self._read(old)) if old else [], _labels(self._read(new)) if new else []
        if before == after:
            return
        lone = _is_lone_number(after)
        if lone or item < len(self._numbers):
            self._numbers = with_room(self._numbers, item + 1, np.nan)
            self._numbers[item] = after[0][1] if lone else np.nan
        self._postings.relabel(
            item, set(() if _is_lone_number(before) else before), set(() if lone else after)
        )
        for test in self._masks:
            mask = self._masks[test] = with_room(self._masks[test], item + 1)
            mask[item] = any(_passes(label, *test) for label in after)

    def narrow(self, passing: Mask, name: str, operand: Any) -> None:
        """Strikes the items that fail. `name` is an operator of `Condition`."""
        labels = _labels(operand if name in ("in", "not_in") else [operand])
        test = (name, labels[0]) if name in _ORDERS else ("in", frozenset(labels))
        mask = self._masks.pop(test, None)
        mask = self._masks[test] = with_room(self._mask(*test) if mask is None else mask, len(passing))
        if len(self._masks) > min(max(_MASK_BYTES // (len(mask) or 1), _FEWEST_MASKS), _MOST_MASKS):
            self._masks.popitem(last=False)
        passing &= ~mask[: len(passing)] if name in ("ne", "not_in") else mask[: len(passing)]

    def _mask(self, name: str, operand: Any) -> Mask:
        mask = np.zeros(0, np.bool_)
        if name == "in":
            labels: Any = operand
            if wanted := [float(value) for kind, value in operand if kind == "number"]:
                mask = np.isin(self._numbers, wanted)
        else:
            labels = [label for label in self._postings.labels() if _passes(label, name, operand)]
            if operand[0] == "number":
                mask = _ORDERS[name](self._numbers, float(operand[1]))
        for items in map(self._postings.of, labels):
            mask = with_room(mask, items.max(initial=-1) + 1)
            mask[items] = True
        return mask


def _labels(values: Sequence[Scalar]) -> list[_Label]:
    return [(kind_of(value), value) for value in values]


def _is_lone_number(labels: list[_Label]) -> bool:
    return len(labels) == 1 and labels[0][0] == "number" and abs(float(labels[0][1])) < 2**53


def _passes(label: Any, name: str, operand: Any) -> bool:
    if name == "in":
        return label in operand
    return bool(label[0] == operand[0] and _ORDERS[name](label[1], operand[1]))
