"""A model's opinion of every item, or every user, for one question."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.kernels.top import top

#: The score of what a model knows nothing about. The ranker fills such places from trending.
NO_OPINION = np.float32(-np.inf)


class Scores(ABC):
    """A subclass may work its values out lazily, so that a top 10 need not compute them all."""

    #: False where a history played no part in the values.
    personal = True
    #: The few indexes whose source is not that of the rest.
    other_sources: Mapping[int, str] = MappingProxyType({})

    @abstractmethod
    def at(self, indexes: Indexes) -> Floats:
        """Any index from zero up is allowed; one that is newer than the model gets `NO_OPINION`."""

    @abstractmethod
    def best(self, eligible: Mask, count: int) -> tuple[Indexes, Floats]:
        """Exactly what `top` gives on all the values. `eligible` may have any length."""


class DenseScores(Scores):
    def __init__(self, values: Floats, personal: bool = True) -> None:
        self.values, self.personal = values, personal

    def at(self, indexes: Indexes) -> Floats:
        known = indexes < len(self.values)
        found = np.full(len(indexes), NO_OPINION)
        found[known] = self.values[indexes[known]]
        return found

    def best(self, eligible: Mask, count: int) -> tuple[Indexes, Floats]:
        return top(self.values, eligible, count)


class SparseScores(Scores):
    """An opinion of only some distinct indexes."""

    def __init__(self, indexes: Indexes, values: Floats) -> None:
        order = np.argsort(indexes, kind="stable")
        self._indexes, self._values = indexes[order], values[order]

    def at(self, indexes: Indexes) -> Floats:
        places = np.searchsorted(self._indexes, indexes)
        held = np.append(self._indexes, -1)[places] == indexes
        return np.where(held, np.append(self._values, NO_OPINION)[places], NO_OPINION)

    def best(self, eligible: Mask, count: int) -> tuple[Indexes, Floats]:
        within = self._indexes[: np.searchsorted(self._indexes, len(eligible))]
        places, values = top(self._values, eligible[within], count)
        return within[places], values


NO_SCORES = DenseScores(np.empty(0, np.float32), personal=False)
