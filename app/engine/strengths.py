"""What events say about interest. Training and live histories both come through `Meaning.pairs`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from app.domain.event_types import APPROVALS, DEFAULT_WEIGHTS, DISLIKE, RATING, VIEW
from app.engine.arrays import Events, Floats, Indexes, Mask, Times
from app.engine.kernels import events as kernels

Scale = tuple[float, float]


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
        """The range of the ratings, less strays that lie a whole scale beyond the middle 98%."""
        if not self:
            return None
        ends = np.cumsum(self._counts)
        trim = int(np.ceil(0.01 * ends[-1])) if ends[-1] > 2 else 0
        inner = self._values[np.searchsorted(ends, [trim, ends[-1] - 1 - trim], side="right")]
        low, high = map(float, inner)
        reach = max(high - low, abs(low), abs(high), 5)
        usual = self._values[(self._values >= low - reach) & (self._values < high + reach)]
        return float(str(usual[0])), float(str(usual[-1]))  # Through text, so that 4.7 stays 4.7.
