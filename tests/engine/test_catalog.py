import numpy as np
import orjson

from app.domain.items import Item
from app.engine.catalog import entries
from app.engine.catalog.entries import Catalog


def catalog_of(*categories):
    catalog = Catalog()
    catalog.grow(len(categories))
    for item, names in enumerate(categories):
        put(catalog, item, names)
    return catalog


def put(catalog, item, categories):
    catalog.set(item, orjson.dumps(Item(item_id=item, categories=list(categories)).entry()))


def test_changes_made_while_an_index_is_built_are_in_it(monkeypatch):
    catalog, read = catalog_of("a", "a", "b", "b"), entries._categories
    changes = [(0, "b"), (3, "a")]

    def read_and_change(entry):
        if entry["item_id"] == "1" and changes:
            put(catalog, *changes.pop())
            put(catalog, *changes.pop())
        return read(entry)

    monkeypatch.setattr(entries, "_categories", read_and_change)
    catalog.keep_in_any(passing := np.ones(4, np.bool_), ["a"])
    assert passing.tolist() == [False, True, False, True]


def test_the_overlap_of_categories():
    overlap = catalog_of("ab", "b", "").category_overlap(np.arange(3))
    assert overlap.tolist() == [[1, 0.5, 0], [1, 1, 0], [0, 0, 0]]
