"""What is popular now, counted in distinct users."""

import threading

import numpy as np

from app.engine.arrays import DAY, HOUR, NO_TIME, Floats, Mask, with_room
from app.engine.kernels import events as kernels
from app.engine.strengths import Pairs

HALF_LIVES = np.array([HOUR, DAY, 7 * DAY, 60 * DAY], np.int64)
#: A time scale speaks at half its voice when it has seen this many pairs, so a quiet hour is not a trend.
PRIOR_PAIRS = 1000


class Trending:
    """For each item, the users interested in it, decayed at each of `HALF_LIVES` and not at all.

    Age is measured from the newest event, so an old export or a quiet week does not decay to nothing.
    Any thread may read; the arrays handed out are never changed.
    """

    def __init__(self, n_items: int = 0) -> None:
        #: The time of the newest positive event or rating.
        self.now = NO_TIME
        self._n_items = n_items
        self._origin = NO_TIME  # The time at which a pair counts as exactly 1 in `_decayed`.
        self._decayed = np.zeros((len(HALF_LIVES) + 1, n_items))
        self._known_to = np.zeros(n_items, np.int32)
        self._lock = threading.RLock()
        self._forget_views()

    def _forget_views(self) -> None:
        self._shares: Floats | None = None
        self._steady: Floats | None = None
        self._scores: Floats | None = None

    def grow(self, n_items: int) -> None:
        with self._lock:
            if n_items > self._n_items:
                self._decayed = with_room(self._decayed, n_items)
                self._known_to = with_room(self._known_to, n_items)
                self._n_items = n_items
                self._forget_views()

    def update(self, added: Pairs, removed: Pairs | None = None) -> None:
        with self._lock:
            if removed is not None:
                self._tally(removed, -1)
            self.now = max(self.now, int(added.times.max(initial=NO_TIME, where=added.visits > 0)))
            if self.now - self._origin > 8 * HALF_LIVES[0]:
                self._decayed[:-1] *= np.exp2((self._origin - self.now) / HALF_LIVES)[:, None]
                self._origin = self.now
            self._tally(added, 1)
            self._forget_views()

    def _tally(self, pairs: Pairs, sign: int) -> None:
        kernels.tally(
            pairs.items, pairs.strengths, pairs.times, sign, self._origin, HALF_LIVES, self._decayed,
            self._known_to,
        )  # fmt: skip

    def has_events(self) -> Mask:
        with self._lock:
            return self._known_to[: self._n_items] > 0

    def shares(self) -> Floats:
        """(time scales, items): each item's count over the scale's total plus `PRIOR_PAIRS`."""
        with self._lock:
            if self._shares is None:
                decayed = self._decayed[:, : self._n_items]
                to_now = np.append(np.exp2((self._origin - self.now) / HALF_LIVES), 1)
                self._one_user = 1 / (to_now * decayed.sum(axis=1) + PRIOR_PAIRS)
                factors = (to_now * self._one_user).astype(np.float32)
                self._shares = np.multiply(decayed, factors[:, None], dtype=np.float32)
            return self._shares

    def steady_shares(self) -> Floats:
        """`shares` with one user taken off each decayed count, for lists that go by nothing else: the only
        visitor of a quiet hour must not set them."""
        with self._lock:
            if self._steady is None:
                self._steady = self.shares().copy()
                self._steady[:-1] -= self._one_user[:-1, None].astype(np.float32)
                np.maximum(self._steady, 0, out=self._steady)
            return self._steady

    def scores(self) -> Floats:
        """The steady shares summed over the time scales, with the top item at 1."""
        with self._lock:
            if self._scores is None:
                total = self.steady_shares().sum(axis=0)
                self._scores = total / (total.max(initial=0) or np.float32(1))
            return self._scores
