"""Likeness by what the catalog says, for items that have no events to go by."""

import math
import re

import numpy as np

from app.domain.items import Entry, values_of
from app.engine.arrays import Floats, with_room
from app.engine.catalog.postings import Postings

#: Of the categories, the title's words, and the text attributes. Those are often a supplier or a date, and
#: alone must not make two items with unlike titles alike.
_FIELD_WEIGHTS = (4, 2, 1)
_WORD = re.compile(r"\w\w+")
_LONGEST_LABEL = 100
_FEW = 1000


class ContentIndex:
    """Not thread-safe."""

    def __init__(self) -> None:
        self._postings = [Postings() for _ in _FIELD_WEIGHTS]
        self._sizes = np.zeros((len(_FIELD_WEIGHTS), 0), np.float32)

    def set(self, item: int, old: Entry | None, new: Entry | None) -> None:
        sizes = self._sizes = with_room(self._sizes, item + 1)
        before, after = _terms(old), _terms(new)
        for field, postings in enumerate(self._postings):
            postings.relabel(item, before[field], after[field])
            sizes[field, item] = len(after[field])

    def likeness(self, entry: Entry | None, size: int) -> Floats:
        """From 0 to 1 for the first `size` items.

        For each field: the share of the entry's terms that an item has, rare terms weighing more, and less
        for an item with more terms than the entry. A term says nothing if no other item has it, or if
        most of a large catalog does.
        """
        total, weights = np.zeros(max(size, self._sizes.shape[1]), np.float32), 0.0
        for field, terms in enumerate(_terms(entry)):
            postings, most = self._postings[field], max(_FEW, size // 2)
            holders = [postings.of(term) for term in sorted(terms) if 1 < postings.count(term) <= most]
            rarities = [math.log(1 + size / len(items)) for items in holders]
            for items, rarity in zip(holders, rarities, strict=True):
                focus = np.sqrt(len(terms) / np.maximum(self._sizes[field].take(items), len(terms)))
                np.add.at(total, items, focus * np.float32(_FIELD_WEIGHTS[field] * rarity / sum(rarities)))
            weights += _FIELD_WEIGHTS[field] * bool(holders)
        return total[:size] / np.float32(weights or 1)


def _terms(entry: Entry | None) -> tuple[set[str], set[str], set[str]]:
    """Numbers and booleans are left out: they are mostly prices and stock levels."""
    if entry is None:
        return set(), set(), set()
    labels = {
        f"{name}\n{part.casefold()}"
        for name, value in entry["attributes"].items()
        if type(value) in (str, list)
        for part in values_of(value)
        if isinstance(part, str) and len(part) <= _LONGEST_LABEL
    }
    return set(entry["categories"]), set(_WORD.findall((entry["title"] or "").casefold())), labels
