"""Which of a user's items made another item's score. It asks only for scores, so it fits every algorithm."""

from collections.abc import Callable

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.scores import Scores
from app.engine.strengths import History

REASONS = 3
#: A history up to this long is tried item by item. Of a longer one, the latest few are tried, and those most
#: like each explained item.
EXHAUSTIVE, _LATEST, _MOST_ALIKE = 30, 5, 10
#: A reason with less than this share of the first one's weight is none.
_LEAST_SHARE = 0.02


def reasons(
    score: Callable[[History], Scores], similar: Callable[[int], Scores], history: History, items: Indexes
) -> list[list[tuple[int, float]]]:
    """For each item, the history items without which its score would fall most, each with that fall."""
    places = _worth_trying(similar, history, items)
    whole = score(history).at(items)
    without, rows = np.empty((len(items), len(places)), np.float32), np.arange(len(history.items))
    for column, place in enumerate(places.tolist()):
        without[:, column] = score(history.select(rows != place)).at(items)
    falls = _fall(whole[:, None], without)
    orders = np.argsort(-falls, kind="stable")[:, :REASONS]
    return [
        [(int(history.items[places[column]]), float(row[column])) for column in order if row[column] > least]
        for row, order, least in zip(falls, orders, _LEAST_SHARE * falls.max(axis=1, initial=0), strict=True)
    ]


def _fall(whole: Floats, without: Floats) -> Floats:
    """Where nothing is left to go on without an item, the whole score was its doing."""
    whole = np.where(np.isfinite(whole), whole, 0)
    return np.where(np.isfinite(without), whole - np.nan_to_num(without, neginf=0), np.abs(whole))


def _worth_trying(similar: Callable[[int], Scores], history: History, items: Indexes) -> np.ndarray:
    places = np.flatnonzero((history.strengths > 0) | ~np.isnan(history.ratings))
    if len(places) <= EXHAUSTIVE:
        return places
    suspects = [places[-_LATEST:]]
    own, weights = history.items[places], np.maximum(history.strengths[places], 0.1)
    for item in items.tolist():
        pull = similar(item).at(own) * weights
        suspects.append(places[np.argpartition(-pull, _MOST_ALIKE)[:_MOST_ALIKE]])
    return np.unique(np.concatenate(suspects))
