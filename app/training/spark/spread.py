"""The events, spread over the executors, each of which reads its share from the database."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import add, itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pyspark import RDD, SparkContext, StorageLevel
from scipy import sparse

from app.engine.arrays import EVENT, NO_TIME, Events, Indexes, Mask
from app.engine.dataset import Dataset
from app.engine.evaluation.splits import Split
from app.engine.event_log import EventLog
from app.engine.solvers.margins import ITEMS, USERS, Margins
from app.engine.strengths import Meaning, RatingCounts
from app.settings import Settings
from app.store import events, snapshots, tables
from app.store.database import Database
from app.store.head import Head, read_head
from app.store.names import ids_from

EVENTS_A_PARTITION = 2_000_000
#: The gate judges on the whole histories of users who have about this many events together.
SAMPLE_EVENTS = 2_000_000
_EVENTS_A_READ = 50_000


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
        """Executors read ranges of keys, which lie together on disk, and then trade users."""
        with database.read() as connection:
            head = read_head(connection)
            types = tuple(ids_from(connection, tables.types, 0, head.types))
        count = max(context.defaultParallelism, -(-head.events // EVENTS_A_PARTITION))
        ranges = list(pairwise(np.linspace(0, head.events, count + 1).astype(int).tolist()))
        url = database.engine.url.render_as_string(hide_password=False)
        logs = (
            context.parallelize(ranges, count)
            .flatMap(partial(_read, url, head, count))
            .partitionBy(count, int)
            .mapPartitionsWithIndex(partial(_gather, head, count))
            .persist(StorageLevel.MEMORY_AND_DISK)
        )
        sizes, newest, ratings = logs.map(_summary).treeReduce(_merged)
        meaning = snapshots.Snapshot(types=types).meaning(database.settings).with_scale_of(ratings)
        return Spread(
            logs.map(lambda held: Part(held[0], Dataset(held[1], meaning))), head, meaning, sizes, newest
        )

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


def _read(
    url: str, head: Head, count: int, keys: tuple[int, int]
) -> Iterator[tuple[int, tuple[int, Events]]]:
    """Of the settings, only the database's URL leaves the driver."""
    settings = Settings(_env_file=None, database_url=url, data_dir=Path(tempfile.gettempdir()))
    pieces = [np.empty(0, EVENT)]
    with closing(Database(settings)) as database, database.read() as connection:
        for first in range(*keys, _EVENTS_A_READ):
            pieces.append(events.read_range(connection, first, min(first + _EVENTS_A_READ, keys[1])))
    found = np.concatenate(pieces)
    found = found[found["user"] < head.users]  # A guest may have been merged into a newer account since.
    for partition, rows in groups(found["user"] % count):
        yield partition, (keys[0], found[rows])


def groups(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each label, with the places that hold it, in order."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts)[1:], strict=True)


def _gather(
    head: Head, count: int, partition: int, pieces: Iterable[tuple[int, tuple[int, Events]]]
) -> Iterator[tuple[Indexes, EventLog]]:
    in_order = sorted((piece for _, piece in pieces), key=itemgetter(0))  # Arrival breaks ties in time.
    held = np.concatenate([np.empty(0, EVENT), *(found for _, found in in_order)])
    held["user"] //= count
    users = np.arange(partition, head.users, count, dtype=np.int32)
    yield users, EventLog.of(held, len(users), head.items)


_Summary = tuple[int, int, RatingCounts]


def _summary(held: tuple[Indexes, EventLog]) -> _Summary:
    found = held[1].events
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
