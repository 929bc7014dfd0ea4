"""How the events get from the database to the executors, without passing the driver."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pyspark import RDD, SparkContext

from app.engine.arrays import EVENT, Events, Indexes
from app.engine.event_log import EventLog
from app.settings import Settings
from app.store import events
from app.store.database import Database
from app.store.head import Head

_EVENTS_A_PARTITION = 2_000_000
_EVENTS_A_READ = 50_000


class Histories(NamedTuple):
    """Row `r` of `log` is the user `users[r]`."""

    users: Indexes
    log: EventLog


def read_histories(context: SparkContext, database: Database, head: Head) -> RDD[Histories]:
    """Executors read ranges of keys, which lie together on disk, and then trade users."""
    count = max(context.defaultParallelism, -(-head.events // _EVENTS_A_PARTITION))
    ranges = list(pairwise(np.linspace(0, head.events, count + 1).astype(int).tolist()))
    url = database.engine.url
    if database.is_sqlite:  # An executor works in another folder.
        url = url.set(database=str(Path(str(url.database)).resolve()))
    return (
        context.parallelize(ranges, count)
        .flatMap(partial(_read, url.render_as_string(hide_password=False), head, count))
        .partitionBy(count, int)
        .mapPartitionsWithIndex(partial(_gather, head, count))
    )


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
) -> Iterator[Histories]:
    in_order = sorted((piece for _, piece in pieces), key=itemgetter(0))  # Arrival breaks ties in time.
    held = np.concatenate([np.empty(0, EVENT), *(found for _, found in in_order)])
    held["user"] //= count
    users = np.arange(partition, head.users, count, dtype=np.int32)
    yield Histories(users, EventLog.of(held, len(users), head.items))
