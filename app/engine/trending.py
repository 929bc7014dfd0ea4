"""What is popular now, counted in distinct users."""

import threading

import numpy as np

from app.engine.arrays import DAY, HOUR, NO_TIME, Floats, Mask, with_room
from app.engine.kernels import trends as kernels
from app.engine.strengths import Pairs

HALF_LIVES = np.array([HOUR, DAY, 7 * DAY, 60 * DAY], np.int64)
#: A time scale speaks at half its voice when it has seen this many pairs, so a quiet hour is not a trend.
PRIOR_PAIRS = 1000


class Trending:
    """For each item, the users interested in it, decayed at each of `HALF_LIVES` and not at all.

    Age is measured from the newest event, so an old export or a quiet week does not decay to nothing.
    A steady count is a decayed one less one user: the only visitor of a quiet hour must not set a trend.
    Any thread may read; the arrays handed out are never changed.
    """

    def __init__(self, n_items: int = 0) -> None:
        #: The time of the newest positive event or rating.
        self.now = NO_TIME
        self._n_items = n_items
        self._origin = NO_TIME  # The time at which a pair counts as exactly 1 in `_decayed`.
        self._decayed = np.zeros((len(HALF_LIVES) + 1, n_items))
        self._totals = np.zeros(len(self._decayed))
        #: The number of users with any event on each item, and whether there is one.
        self._known_to, self._known = np.zeros(n_items, np.int32), np.zeros(n_items, np.bool_)
        self._lock = threading.Lock()
        self._forget_views()

    def _forget_views(self) -> None:
        self._shares: Floats | None = None
        self._scores: Floats | None = None

    def grow(self, n_items: int) -> None:
        with self._lock:
            if n_items > self._n_items:
                self._decayed = with_room(self._decayed, n_items)
                self._known_to, self._known = (
                    with_room(self._known_to, n_items),
                    with_room(self._known, n_items),
                )
                self._n_items = n_items
                self._forget_views()

    def update(self, added: Pairs, removed: Pairs | None = None) -> None:
        with self._lock:
            if removed is not None:
                self._tally(removed, -1)
            self.now = max(self.now, int(added.times.max(initial=NO_TIME, where=added.visits > 0)))
            if self.now - self._origin > 8 * HALF_LIVES[0]:
                self._decayed *= self._to_now()[:, None]
                self._totals, self._origin = self._decayed.sum(axis=1), self.now
            self._tally(added, 1)
            self._forget_views()

    def _tally(self, pairs: Pairs, sign: int) -> None:
        kernels.tally(
            pairs.items, pairs.strengths, pairs.times, sign, self._origin, HALF_LIVES, self._decayed,
            self._totals, self._known_to, self._known,
        )  # fmt: skip

    def has_events(self) -> Mask:
        with self._lock:
            return self._known[: self._n_items].copy()

    def shares(self) -> Floats:
        """(time scales, items): each item's steady count over the scale's total plus `PRIOR_PAIRS`.

        The prior's pairs are shared out as on the next longer scale. So a silent scale shows no trend, where
        zeros would tell a model that every item has died.
        """
        with self._lock:
            if self._shares is None:
                factors, one_user = self._worth()
                self._shares = kernels.shares(self._decayed, self._n_items, factors, one_user, PRIOR_PAIRS)
            return self._shares

    def scores(self) -> Floats:
        """The steady counts, each over its scale's total plus `PRIOR_PAIRS`, summed. The top item has 1."""
        with self._lock:
            if self._scores is None:
                self._scores = kernels.summed(self._decayed, self._n_items, *self._worth())
                self._scores /= self._scores.max(initial=0) or np.float32(1)
            return self._scores

    def _worth(self) -> tuple[np.ndarray, np.ndarray]:
        """For each scale, the share that a unit of `_decayed` makes, and the share of one user just now."""
        to_now = self._to_now()
        one_user = 1 / (to_now * self._totals + PRIOR_PAIRS)
        return to_now * one_user, one_user

    def _to_now(self) -> np.ndarray:
        return np.append(np.exp2((self._origin - self.now) / HALF_LIVES), 1)
