"""Every user's events in memory: a fixed, mappable log, and what has happened since."""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import EVENT, Events, Indexes, Mask, Offsets, with_room
from app.engine.kernels import events as kernels

_EVERY_ITEM = np.empty(0, np.bool_)


@dataclass(frozen=True)
class EventLog:
    """Events by user, then time, then arrival. User `u` has `events[starts[u]:starts[u + 1]]`."""

    events: Events
    starts: Offsets
    n_items: int

    @property
    def n_users(self) -> int:
        return len(self.starts) - 1

    @staticmethod
    def of(events: Events, n_users: int = 0, n_items: int = 0) -> "EventLog":
        """From events in order of arrival. The sizes grow to hold them."""
        log = GrowingLog(EventLog(np.empty(0, EVENT), np.zeros(1, np.int64), 0))
        log.grow(n_users, n_items)
        log.append(events)
        return log.compact()

    def where(self, keep: Mask) -> "EventLog":
        """The chosen events, among the same users and items."""
        return EventLog(self.events[keep], np.searchsorted(np.flatnonzero(keep), self.starts), self.n_items)


class GrowingLog:
    """An `EventLog` that takes changes at a cost that does not depend on its size. Not thread-safe."""

    def __init__(self, base: EventLog) -> None:
        self._base = base
        self.n_users, self.n_items = base.n_users, base.n_items
        #: The number of events of each user.
        self.sizes = np.diff(base.starts)
        #: The number of events held outside the fixed log.
        self.n_added = 0
        self._added = np.empty(0, EVENT)
        self._previous = np.empty(0, np.int32)
        self._latest = np.full(base.n_users, -1, np.int32)
        self._hidden = np.zeros(base.n_users, np.bool_)

    def grow(self, n_users: int, n_items: int) -> None:
        self.n_users, self.n_items = max(self.n_users, n_users), max(self.n_items, n_items)
        self._latest = with_room(self._latest, n_users, -1)
        self.sizes = with_room(self.sizes, n_users)

    def append(self, events: Events) -> None:
        if not len(events):
            return
        self.grow(int(events["user"].max()) + 1, int(events["item"].max()) + 1)
        first, end = self.n_added, self.n_added + len(events)
        self._added, self._previous = with_room(self._added, end), with_room(self._previous, end)
        self._added[first:end] = events
        kernels.chain(self._added, first, end, self._previous, self._latest)
        np.add.at(self.sizes, events["user"], 1)
        self.n_added = end

    def rewrite(self, users: Indexes, events: Events) -> None:
        """`events` become the whole histories of `users`."""
        self._hidden[users[users < len(self._hidden)]] = True
        self._latest[users], self.sizes[users] = -1, 0
        self.append(events)

    def of_user(self, user: int) -> Events:
        if user >= self.n_users:
            return self._added[:0]
        if user < len(self._hidden) and self._latest[user] < 0 and not self._hidden[user]:
            return self._base.events[self._base.starts[user] : self._base.starts[user + 1]]
        return self.of_users(np.array([user], np.int32))

    def of_users(self, users: Indexes, items: Mask = _EVERY_ITEM) -> Events:
        base = self._base
        return kernels.merge(
            base.events, base.starts, self._hidden, self._added, self._previous, self._latest, users, items
        )

    def compact(self) -> EventLog:
        starts = np.concatenate([[0], np.cumsum(self.sizes[: self.n_users])])
        if not self.n_added and not self._hidden.any():
            return EventLog(self._base.events, starts, self.n_items)
        return EventLog(self.of_users(np.arange(self.n_users, dtype=np.int32)), starts, self.n_items)
