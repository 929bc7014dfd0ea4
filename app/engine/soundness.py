"""The check that every model passes before anyone is served by it."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from app.domain.errors import TrainingError
from app.engine.arrays import events_from
from app.engine.dataset import Dataset
from app.engine.kernels.threads import serial_blas
from app.engine.model import Model
from app.engine.scores import Scores
from app.engine.strengths import History
from app.engine.trending import Trending

_USERS = 20
_ITEMS = 200
_REMEDY = "Lower learning_rate or alpha, or raise regularization, and train again."


def check(model: Model, data: Dataset) -> None:
    """Raises `TrainingError` unless all numbers are finite and users get lists.

    It calls every serving method, so their compiled kernels are cached before a server needs them.
    """
    for name, numbers in _numbers(model, "model"):
        _require(np.less(numbers, np.inf), name)  # Minus infinity is `NO_OPINION`.
    with serial_blas():  # As in serving.
        _check_answers(model, data)


def _check_answers(model: Model, data: Dataset) -> None:
    trending = Trending(data.n_items)
    trending.update(data.pairs)
    # One item is newer than the model.
    items = np.append(_spread(np.arange(data.n_items), _ITEMS), data.n_items).astype(np.int32)
    ranking, listed = model.ranking, 0
    for history in _histories(data):
        scores = ranking.score(history, trending)
        listed += _listed(scores, data.n_items, "scores")
        _require(scores.at(items) < np.inf, "scores")
        _listed(ranking.similar_users(history), data.n_users, "similar users")
        best, values = scores.best(np.ones(data.n_items, np.bool_), 3)
        ranking.signals(history, trending, best)
        ranking.probabilities(values)
        if model.rating:
            history = history._replace(ratings=history.ratings.clip(*model.scale or (None, None)))
            _require(np.isfinite(model.rating.predict(history, items)), "predicted ratings")
    for item in _spread(items, _USERS).tolist():
        _listed(ranking.similar_items(item), data.n_items, "similar items")
    if not listed:
        raise TrainingError(
            "The model has nothing to recommend to any user tried: too few users have items in common. "
            "Add more events, or choose another algorithm."
        )


def _histories(data: Dataset) -> Iterator[History]:
    """Users from the least to the most active, a newcomer, and one who knows only a brand-new item."""
    sizes = np.diff(data.interest.indptr)
    by_size = np.argsort(sizes, kind="stable")
    yield from map(data.history, _spread(by_size[sizes[by_size] > 0], _USERS))
    for items in ([], [data.n_items]):
        yield data.meaning.pairs(events_from(data.n_users, items))


def _spread(values: np.ndarray, count: int) -> np.ndarray:
    return values.take(np.linspace(0, len(values) - 1, min(count, len(values))).astype(np.intp))


def _listed(scores: Scores, size: int, name: str) -> int:
    _, values = scores.best(np.ones(size, np.bool_), 10)
    _require(np.isfinite(values), name)
    return len(values)


def _require(sound: np.ndarray, name: str) -> None:
    if not sound.all():
        raise TrainingError(f"The fit diverged: there is NaN or infinity in its {name}. {_REMEDY}")


def _numbers(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Every floating-point number and array in a model, with the name of its field."""
    if is_dataclass(value):
        for field in fields(value):
            yield from _numbers(getattr(value, field.name), field.name.replace("_", " "))
    elif isinstance(value, dict | tuple | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _numbers(part, name)
    elif isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        yield name, value
