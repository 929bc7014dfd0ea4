"""Users' vectors, kept for as long as their histories stay the same."""

from collections.abc import Callable
from typing import Any, TypeVar

from app.engine.arrays import Floats, Indexes

_Folded = TypeVar("_Folded")

_BYTES, _BYTES_AN_ENTRY = 6_000_000, 400


class Memo:
    """For one `fold_in`. A history is known by a hash of its content, so nothing grows stale. Thread-safe."""

    def __init__(self, width: int) -> None:
        self._room = _BYTES // (4 * width + _BYTES_AN_ENTRY)
        self._kept: dict[int, Any] = {}

    def __call__(
        self, fold_in: Callable[[Indexes, Floats], _Folded], items: Indexes, values: Floats
    ) -> _Folded:
        key = hash(items.tobytes() + values.tobytes())
        folded: _Folded | None = self._kept.get(key)
        if folded is None:
            if len(self._kept) >= self._room:
                self._kept = {}
            folded = self._kept[key] = fold_in(items, values)
        return folded
