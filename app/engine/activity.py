"""The live side of a site: every user's history and what is trending, kept in step."""

import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from app.engine.arrays import EVENT, Events, Indexes, Mask, events_from
from app.engine.event_log import EventLog, GrowingLog
from app.engine.strengths import History, Meaning, RatingCounts
from app.engine.trending import Trending

_NO_EVENTS = np.empty(0, EVENT)
_EVENTS_A_PART = 50_000


class Activity:
    """One thread writes, any number read."""

    def __init__(self, log: EventLog, meaning: Meaning) -> None:
        self.log = GrowingLog(log)
        self._lock = threading.Lock()
        self._ratings = RatingCounts.of(log.events)
        self.meaning = meaning.with_scale_of(self._ratings)
        self._recount()

    @property
    def has_ratings(self) -> bool:
        return bool(self._ratings)

    def history(
        self, user: int | None, session: Sequence[int] = (), seen_types: Collection[str] | None = None
    ) -> History:
        """A user's pairs. The items of `session` count as views made just now, in that order, and as seen."""
        with self._lock:
            events = _NO_EVENTS if user is None else self.log.of_user(user)
            meaning = self.meaning if seen_types is None else replace(self.meaning, seen_types=seen_types)
        if not len(session):
            return meaning.pairs(events)
        times = max(self.trending.now, 0) + np.arange(1, len(session) + 1)
        history = meaning.pairs(
            np.concatenate([events, events_from(-1 if user is None else user, session, times)])
        )
        return history._replace(seen=history.seen | np.isin(history.items, session))

    def all_events(self) -> Iterator[Events]:
        """In parts of whole users, each small enough that no request waits long for the lock."""
        with self._lock:
            ends = np.cumsum(self.log.sizes[: self.log.n_users])
        cuts = np.flatnonzero(np.diff(ends // _EVENTS_A_PART)) + 1
        for users in np.split(np.arange(len(ends), dtype=np.int32), cuts):
            with self._lock:
                events = self.log.of_users(users)
            yield events

    def active_users(self) -> Mask:
        with self._lock:
            return self.log.sizes[: self.log.n_users] > 0

    def grow(self, n_users: int, n_items: int) -> None:
        self.trending.grow(n_items)
        with self._lock:
            self.log.grow(n_users, n_items)

    def name_types(self, names: tuple[str, ...]) -> None:
        """Before any event of a new type is added."""
        if names != self.meaning.type_names:
            self.meaning = replace(self.meaning, type_names=names)

    def add(self, events: Events) -> None:
        if not len(events):
            return
        users = np.unique(events["user"])
        self.grow(int(users[-1]) + 1, int(events["item"].max()) + 1)
        touched = np.zeros(self.log.n_items, np.bool_)
        touched[events["item"]] = True
        before = self.log.of_users(users, touched)
        with self._lock:
            self.log.append(events)
        self._account(before, self.log.of_users(users, touched), self._ratings.add(events["rating"]))

    def rewrite(self, users: Indexes, events: Events) -> None:
        """`events` become the whole histories of `users`, who are distinct."""
        before = self.log.of_users(users)
        with self._lock:
            self.log.rewrite(users, events)
        rated = self._ratings.add(before["rating"], -1) | self._ratings.add(events["rating"])
        self._account(before, self.log.of_users(users), rated)

    def _account(self, before: Events, after: Events, rated: bool) -> None:
        if rated and (meaning := self.meaning.with_scale_of(self._ratings)).scale != self.meaning.scale:
            self.meaning = meaning
            self._recount()  # A new scale changes which of the old ratings are interest.
        else:
            self.trending.update(self.meaning.pairs(after), self.meaning.pairs(before))

    def _recount(self) -> None:
        trending = Trending(self.log.n_items)
        for events in self.all_events():
            trending.update(self.meaning.pairs(events))
        self.trending = trending
