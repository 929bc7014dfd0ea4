"""The held-out events that `auto` learns and tunes on: a replay of the latest, or else a random part."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from app.engine.activity import Activity
from app.engine.arrays import Indexes
from app.engine.dataset import Dataset
from app.engine.evaluation import splits
from app.engine.evaluation.measure import groups
from app.engine.strengths import History
from app.engine.trending import Trending

HELD_SHARE = 0.15
#: A longer replay would meet a model that is staler than any that is served.
LONGEST_REPLAY = 50_000
#: A replay with this many questions from users with a history is enough, however many users there are.
_ENOUGH_RETURNS = 300
#: One user may have this share of a replay's events, or this many.
_LARGEST_PART, _ALWAYS_ALLOWED = 0.05, 30
_BEYOND_OTHER_SEEDS = 2**40
_MOST_WANTED = 1000
#: This share of the baskets is also asked about as a cart, of this many items on average.
_CART_SHARE, _CART_SIZE = 0.5, 2.5


class Question(NamedTuple):
    history: History
    #: As it was just before. It moves on with the next question.
    trending: Trending
    #: The items that the user then showed interest in.
    wanted: Indexes

    @property
    def credit(self) -> float:
        """Of each wanted item, so that a top 10 can earn 1 at most."""
        return 1 / min(10, len(self.wanted))


def replay(data: Dataset) -> splits.Split | None:
    """None where times tell too few events apart: there are none, or each user's came in one bulk."""
    split = _latest(data)
    users, visits = np.unique(split.test["user"][split.group_starts()[:-1]], return_counts=True)
    returns = visits.sum() - np.count_nonzero(np.diff(split.train.log.starts)[users] == 0)
    askable = np.count_nonzero(np.diff(data.log.starts) > 1)
    return split if returns >= np.clip(HELD_SHARE * askable / 4, 1, _ENOUGH_RETURNS) else None


def _latest(data: Dataset) -> splits.Split:
    """Each user has a limited part, so that a crawler can't decide the weights by being the last to come."""
    log, starts = data.log, data.log.starts
    wanted = min(HELD_SHARE * len(log.events), LONGEST_REPLAY)
    allowed = int(max(_LARGEST_PART * wanted, _ALWAYS_ALLOWED))
    places, sizes = np.arange(len(log.events)), np.diff(starts)
    counted = data.where(places >= np.repeat(starts[1:] - allowed, sizes))
    cutoff = splits.cutoff(counted, min(0.5, wanted / len(counted.log.events)))
    earlier = np.bincount(log.events["user"][log.events["time"] <= cutoff], minlength=log.n_users)
    return splits.replay_after(data.where(places < np.repeat(starts[:-1] + earlier + allowed, sizes)), cutoff)


def holdout(data: Dataset, seed: int, share: float = HELD_SHARE) -> splits.Split:
    """`data` may be what an evaluation's holdout left, where that same draw would find nothing."""
    return splits.at_random(data, share, _BEYOND_OTHER_SEEDS + seed)


def ask(split: splits.Split, limit: int, repeats: bool, carts: bool = False) -> Iterator[Question]:
    """A fixed sample, in order. Without `repeats`, an item that the user had visited is never wanted.

    With `carts`, a basket may be asked about again, for a guest who holds a few of its items. A replay of whole
    orders has no other question like that, though a live shop asks it all the time.
    """
    activity, random = Activity(split.train.log, split.train.meaning), np.random.default_rng(0)
    for group in groups(split, activity, limit):
        history, basket = activity.history(int(group.users[0])), group.items[group.strengths > 0]
        wanted = basket if repeats else np.setdiff1d(basket, history.items[history.visits > 0], True)
        if len(wanted):
            yield Question(history, activity.trending, wanted[:_MOST_WANTED])
        if carts and split.method == "replay" and len(basket) > 2 and random.random() < _CART_SHARE:
            held = min(random.geometric(1 / _CART_SIZE), len(basket) // 2)
            cart, rest = np.split(random.permutation(basket)[:_MOST_WANTED], [held])
            yield Question(activity.history(None, cart.tolist()), activity.trending, rest)
