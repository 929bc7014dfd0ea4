"""Which of a user's items made another item's score. It asks only for scores, so it fits every algorithm."""

from collections.abc import Callable

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.scores import Scores
from app.engine.strengths import History

REASONS = 3
#: A history up to this long is tried item by item. Of a longer one, each explained item has its
#: `_SUSPECTS` most similar items tried, and the latest as many.
EXHAUSTIVE = 200
_SUSPECTS = 15


def reasons(
    score: Callable[[History], Scores], similar: Callable[[int], Scores], history: History, items: Indexes
) -> list[list[tuple[int, float]]]:
    """For each item, the history items without which its score would fall most, each with that fall."""
    places = _worth_trying(similar, history, items)
    whole = score(history).at(items)
    falls = np.zeros((len(items), len(places)), np.float32)
    for column, place in enumerate(places.tolist()):
        without = score(history.select(np.arange(len(history.items)) != place)).at(items)
        falls[:, column] = _fall(whole, without)
    return [
        [(int(history.items[places[column]]), float(row[column])) for column in order if row[column] > 0]
        for row, order in zip(falls, np.argsort(-falls, kind="stable")[:, :REASONS], strict=True)
    ]


def _fall(whole: Floats, without: Floats) -> Floats:
    """Where nothing is left to go on without an item, the whole score was its doing."""
    whole = np.where(np.isfinite(whole), whole, 0)
    return np.where(np.isfinite(without), whole - np.nan_to_num(without, neginf=0), np.abs(whole))


def _worth_trying(similar: Callable[[int], Scores], history: History, items: Indexes) -> np.ndarray:
    places = np.flatnonzero((history.strengths > 0) | ~np.isnan(history.ratings))
    if len(places) <= EXHAUSTIVE:
        return places
    suspects = [places[-_SUSPECTS:]]
    for item in items.tolist():
        pull = similar(item).at(history.items[places]) * np.maximum(history.strengths[places], 0.1)
        suspects.append(places[np.argpartition(-pull, _SUSPECTS)[:_SUSPECTS]])
    return np.unique(np.concatenate(suspects))
