"""What an algorithm is fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from app.engine.arrays import Events, Floats, Mask, Offsets
from app.engine.event_log import EventLog
from app.engine.strengths import History, Meaning, Pairs, RatingCounts


@dataclass(frozen=True)
class Dataset:
    """Users and items keep their indexes for good, so some rows and columns are empty."""

    log: EventLog
    meaning: Meaning

    @staticmethod
    def of(events: Events, n_users: int = 0, n_items: int = 0) -> "Dataset":
        """From loose events, with the default weights and an inferred scale. Type 1 is `rating`."""
        return Dataset(
            EventLog.of(events, n_users, n_items), Meaning().with_scale_of(RatingCounts.of(events))
        )

    def where(self, keep: Mask) -> "Dataset":
        """The data set of some of `log.events`."""
        return replace(self, log=self.log.where(keep))

    @property
    def n_users(self) -> int:
        return self.log.n_users

    @property
    def n_items(self) -> int:
        return self.log.n_items

    @cached_property
    def pairs(self) -> Pairs:
        return self.meaning.pairs(self.log.events)

    @cached_property
    def starts(self) -> Offsets:
        """User `u` has the rows `starts[u]:starts[u + 1]` of `pairs`."""
        return np.searchsorted(self.pairs.users, np.arange(self.n_users + 1, dtype=np.int32))

    def history(self, user: int) -> History:
        return self.pairs.select(slice(self.starts[user], self.starts[user + 1]))

    @cached_property
    def interest(self) -> sparse.csr_array:
        """Users × items: the positive strengths. A row is in time order, not in order of index."""
        return self._matrix(self.pairs.strengths, self.pairs.strengths > 0)

    @cached_property
    def ratings(self) -> sparse.csr_array:
        """Users × items: the latest ratings, strays clipped to the scale. A stored zero is a rating."""
        low, high = self.meaning.scale or (0, 0)
        return self._matrix(self.pairs.ratings.clip(low, high), ~np.isnan(self.pairs.ratings))

    def _matrix(self, values: Floats, keep: Mask) -> sparse.csr_array:
        starts = np.searchsorted(np.flatnonzero(keep), self.starts).astype(np.int32)
        return sparse.csr_array((values[keep], self.pairs.items[keep], starts), (self.n_users, self.n_items))
