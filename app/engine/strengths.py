"""What events say about interest. Training and live histories both come through `Meaning.pairs`."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from app.domain.event_types import APPROVALS, DEFAULT_WEIGHTS, DISLIKE, RATING, VIEW
from app.engine.arrays import Events, Floats, Indexes, Mask, Times
from app.engine.kernels import events as kernels

Scale = tuple[float, float]

#: From this many on, a rating can be told to be a stray by being rare.
_ENOUGH_RATINGS = 100


class Pairs(NamedTuple):
    """One row for each user and item with events: grouped by user, then oldest interest first."""

    users: Indexes
    items: Indexes
    #: log2(1 + summed weights), so one view is 1. Zero where the events show no interest.
    strengths: Floats
    #: The latest rating, or NaN.
    ratings: Floats
    #: The time of the latest positive event or rating, or `NO_TIME`.
    times: Times
    #: The number of distinct instants with a positive event or a rating.
    visits: Indexes
    seen: Mask
    disliked: Mask

    def select(self, rows: Any) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


#: The pairs of one user. It may hold items that are newer than a model.
History = Pairs


@dataclass(frozen=True)
class Meaning:
    """How one site's events are read."""

    #: The name of each type index. The first is always `view`.
    type_names: Sequence[str] = (VIEW, RATING)
    weights: Mapping[str, float] = field(default_factory=lambda: DEFAULT_WEIGHTS)
    #: None: every type with a weight other than zero.
    seen_types: Collection[str] | None = None
    #: The lowest and highest rating; None where there are no ratings.
    scale: Scale | None = None
    #: A declared scale is taken as it is. Otherwise it follows the ratings.
    scale_declared: bool = False

    def pairs(self, events: Events) -> Pairs:
        """`events` are grouped by user and in time order."""
        return Pairs(*kernels.summarise(events, *self._kernel_arguments))

    def with_scale_of(self, ratings: "RatingCounts") -> "Meaning":
        return self if self.scale_declared else replace(self, scale=ratings.scale())

    @cached_property
    def _kernel_arguments(self) -> tuple[Events, float, float, float]:
        low, high = self.scale or (0.0, 0.0)
        if not self.scale_declared and high > low:
            low = min(low, 1.0)  # Ratings of only 4 and 5 so far don't make 4 a bad one.
        types = np.array([self._row(name) for name in self.type_names], kernels.TYPE)
        return types, float(low), float(high), float(max(0, self.weights[RATING]))

    def _row(self, name: str) -> tuple[float, int, bool]:
        weight = self.weights.get(name, self.weights[VIEW])
        roles = {RATING: kernels.RATES, DISLIKE: kernels.DISLIKES}
        role = kernels.APPROVES if name in APPROVALS else roles.get(name, kernels.PLAIN)
        return weight, role, weight != 0 if self.seen_types is None else name in self.seen_types


class RatingCounts:
    """How often each rating was given, from which the scale is inferred."""

    def __init__(self) -> None:
        self._values = np.empty(0, np.float32)
        self._counts = np.empty(0, np.int64)

    @staticmethod
    def of(events: Events) -> "RatingCounts":
        counts = RatingCounts()
        counts.add(events["rating"])
        return counts

    def __bool__(self) -> bool:
        return len(self._values) > 0

    def add(self, ratings: Floats, sign: int = 1) -> bool:
        """Whether there was any rating among them."""
        given = ratings[~np.isnan(ratings)]
        if not len(given):
            return False
        values, counts = np.unique(given, return_counts=True)
        self._count(values, sign * counts)
        return True

    def merge(self, other: "RatingCounts") -> "RatingCounts":
        self._count(other._values, other._counts)
        return self

    def _count(self, values: Floats, counts: np.ndarray) -> None:
        merged, slots = np.unique(np.concatenate([self._values, values]), return_inverse=True)
        totals = np.bincount(slots, np.concatenate([self._counts, counts])).astype(np.int64)
        self._values, self._counts = merged[totals > 0], totals[totals > 0]

    def scale(self) -> Scale | None:
        """The range of the ratings, less strays: those far from the rest, and the very few just beyond it."""
        if not self:
            return None
        size = int(self._counts.sum())
        low, high = self._trimmed(math.ceil(0.01 * size) if size > 2 else 0)
        reach = max(high - low, abs(low), abs(high), 5)
        usual = (self._values >= low - reach) & (self._values < high + reach)
        if size >= _ENOUGH_RATINGS:
            low, high = self._trimmed(max(2, size // 1000))
            # Outwards to round figures, so that a continuous scale holds still and a rare 1 or 5 stays.
            step = 10.0 ** math.floor(math.log10(high - low or 1) - 1)
            slack = 0.05 * (high - low)
            floor = 0 if low > 1 else math.floor((low - slack) / step) * step
            ceiling = 5 if 1 < high < 5 else math.ceil((high + slack) / step) * step
            usual &= (self._values >= min(floor, low)) & (self._values <= max(ceiling, high))
        kept = self._values[usual]
        return float(str(kept[0])), float(str(kept[-1]))  # Through text, so that 4.7 stays 4.7.

    def _trimmed(self, count: int) -> Scale:
        """The range without the `count` lowest and highest ratings."""
        ends = np.cumsum(self._counts)
        low, high = self._values[np.searchsorted(ends, [count, ends[-1] - 1 - count], side="right")]
        return float(low), float(high)
