"""Ways to part events into those to train on and those to test on. Either part may come out empty."""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import NO_TIME, Events, Offsets
from app.engine.dataset import Dataset

REPLAY_EVENTS = 4000


@dataclass(frozen=True)
class Split:
    #: `random`, `time` or `replay`. In a replay each group is posted once it has been asked about.
    method: str
    train: Dataset
    #: Group by group. A group is all of one user's events; in a replay, those at one instant.
    test: Events

    def group_starts(self) -> Offsets:
        """Group `g` is `test[starts[g]:starts[g + 1]]`."""
        opens = np.ones(len(self.test) + 1, np.bool_)
        opens[1:-1] = np.diff(self.test["user"]) != 0
        if self.method == "replay":
            opens[1:-1] |= np.diff(self.test["time"]) != 0
        return np.flatnonzero(opens)


def at_random(data: Dataset, share: float = 0.2, seed: int = 0) -> Split:
    """Holds out about `share` of the pairs of user and item, each with all its events."""
    events, rng = data.log.events, np.random.default_rng(seed)
    draws = rng.integers(2**32, size=data.n_users, dtype=np.uint32)[events["user"]]
    draws += rng.integers(2**32, size=data.n_items, dtype=np.uint32)[events["item"]]
    for multiplier in (0x85EBCA6B, 0xC2B2AE35):  # MurmurHash3's mixer, so the sum leaves no pattern.
        draws ^= draws >> 16
        draws *= multiplier
    held = draws < share * 2**32
    return Split("random", data.where(~held), events[held])


def by_time(data: Dataset, share: float = 0.2) -> Split:
    """Holds out the latest events. Histories and trending stay as they were at the cutoff."""
    held = data.log.events["time"] > cutoff(data, share)
    return Split("time", data.where(~held), data.log.events[held])


def for_replay(data: Dataset, share: float = 0.1, events: int | None = REPLAY_EVENTS) -> Split:
    """Of each user's first event on each item, holds out the latest `share` and replays `events` of them."""
    firsts = first_events(data)
    return replay_after(firsts, cutoff(firsts, share), events)


def replay_after(data: Dataset, time: int, events: int | None = None) -> Split:
    held = data.log.events["time"] > time
    later = data.log.events[held]
    return Split("replay", data.where(~held), later[np.argsort(later["time"], kind="stable")[:events]])


def cutoff(data: Dataset, share: float) -> int:
    """The earliest time that at most `share` of the events follow. One instant is never parted."""
    times = data.log.events["time"]
    if not len(times):
        return NO_TIME
    place = max(0, len(times) - 1 - round(share * len(times)))
    return int(np.partition(times, place)[place])


def first_events(data: Dataset) -> Dataset:
    """Each user's first event on each item. Types without weight, such as impressions, are dropped."""
    events, weights = data.log.events, data.meaning.weights
    weighs = np.array([weights.get(name) != 0 for name in data.meaning.type_names])[events["type"]]
    pairs = np.where(weighs, events["user"].astype(np.int64) * data.n_items + events["item"], -1)
    first = np.zeros(len(events), np.bool_)
    first[np.unique(pairs, return_index=True)[1]] = True
    return data.where(first & weighs)
