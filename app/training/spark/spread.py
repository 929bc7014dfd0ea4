"""The events, spread over the executors, and the figures that training takes from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np
from pyspark import RDD, SparkContext, StorageLevel
from scipy import sparse

from app.engine.arrays import NO_TIME, Events, Indexes, Mask
from app.engine.dataset import Dataset
from app.engine.evaluation.splits import Split
from app.engine.event_log import EventLog
from app.engine.solvers.margins import ITEMS, USERS, Margins
from app.engine.strengths import Meaning, RatingCounts
from app.store import snapshots, tables
from app.store.database import Database
from app.store.head import Head, read_head
from app.store.names import ids_from
from app.training.spark.reading import Histories, read_histories

#: The gate judges on the whole histories of users who have about this many events together.
SAMPLE_EVENTS = 2_000_000


class Part(NamedTuple):
    """Some users' whole histories. Row `r` of `data` is the user `users[r]`; items keep their indexes."""

    users: Indexes
    data: Dataset


class Cells(NamedTuple):
    """Some users' rows of a users × items matrix."""

    users: Indexes
    matrix: sparse.csr_array

    def triples(self) -> tuple[Indexes, Indexes, np.ndarray]:
        return np.repeat(self.users, np.diff(self.matrix.indptr)), self.matrix.indices, self.matrix.data


@dataclass(frozen=True)
class Spread:
    parts: RDD[Part]
    head: Head
    meaning: Meaning
    n_events: int
    newest: int

    @staticmethod
    def read(context: SparkContext, database: Database) -> "Spread":
        with database.read() as connection:
            head = read_head(connection)
            types = tuple(ids_from(connection, tables.types, 0, head.types))
        logs = read_histories(context, database, head).persist(StorageLevel.MEMORY_AND_DISK)
        n_events, newest, ratings = logs.map(_summary).treeReduce(_merged)
        meaning = snapshots.Snapshot(types=types).meaning(database.settings).with_scale_of(ratings)
        parts = logs.map(lambda held: Part(held.users, Dataset(held.log, meaning)))
        return Spread(parts, head, meaning, n_events, newest)

    def sample(self) -> Dataset:
        """All that the driver ever holds of the events."""
        pieces = self.parts.map(partial(_sampled, SAMPLE_EVENTS / max(self.n_events, 1))).collect()
        return Dataset(EventLog.of(np.concatenate(pieces), self.head.users, self.head.items), self.meaning)

    def without(self, split: Split) -> "Spread":
        """Less what a split of the sample holds out; for a replay, less everyone's events from then on."""
        if split.method == "replay":
            keep = partial(_before, int(split.test["time"][0]))
        else:
            keep = partial(_other_pairs, np.unique(_pair_keys(split.test["user"], split.test["item"])))
        return replace(self, parts=self.parts.map(lambda part: Part(part.users, part.data.where(keep(part)))))

    def cells(self, matrix_of: Callable[[Dataset], sparse.csr_array]) -> RDD[Cells]:
        return self.parts.map(lambda part: Cells(part.users, matrix_of(part.data)))

    def margins(self, cells: RDD[Cells]) -> Margins:
        users, items, energy = cells.map(partial(_margins, self.head.users)).treeReduce(
            lambda one, other: tuple(map(add, one, other))
        )
        (user_counts, user_masses), (item_counts, item_masses) = users.toarray(), items.toarray()
        counts = user_counts.astype(np.int64), item_counts.astype(np.int64)
        return Margins(counts, (user_masses, item_masses), energy)

    def support(self) -> Indexes:
        counts = self.parts.map(lambda part: np.bincount(part.data.pairs.items, minlength=part.data.n_items))
        return counts.treeReduce(add).astype(np.int32)


_Summary = tuple[int, int, RatingCounts]


def _summary(held: Histories) -> _Summary:
    found = held.log.events
    return len(found), int(found["time"].max(initial=NO_TIME)), RatingCounts.of(found)


def _merged(one: _Summary, other: _Summary) -> _Summary:
    return one[0] + other[0], max(one[1], other[1]), one[2].merge(other[2])


def _sampled(share: float, part: Part) -> Events:
    # Multiples of the golden ratio spread evenly, and pick the same users however they are partitioned.
    chosen = part.users * 0.6180339887498949 % 1 < share
    found: Events = part.data.log.events[chosen[part.data.log.events["user"]]]
    found["user"] = part.users[found["user"]]
    return found


def _before(time: int, part: Part) -> Mask:
    return part.data.log.events["time"] < time


def _other_pairs(held_out: np.ndarray, part: Part) -> Mask:
    found = part.data.log.events
    return ~np.isin(_pair_keys(part.users[found["user"]], found["item"]), held_out)


def _pair_keys(users: Indexes, items: Indexes) -> np.ndarray:
    return users.astype(np.int64) << 32 | items


def _margins(n_users: int, cells: Cells) -> tuple[sparse.csr_array, sparse.csr_array, float]:
    """Counts above sums, for the users and for the items. Sparse, as a part has few of the users."""
    own = Margins.of(cells.matrix)
    users, items = (
        sparse.csr_array(np.stack([own.counts[side], own.masses[side]])) for side in (USERS, ITEMS)
    )
    return (
        sparse.csr_array((users.data, cells.users[users.indices], users.indptr), (2, n_users)),
        items,
        own.energy,
    )
