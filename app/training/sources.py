"""Where a training's events are held: in this process, or on a Spark cluster."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from app.engine.arrays import NO_TIME
from app.engine.dataset import Dataset
from app.engine.promotion import Fitter
from app.store import snapshots
from app.store.database import Database
from app.store.head import Head
from app.store.shelf import StorageError
from app.training import upkeep


class Source(NamedTuple):
    #: What the gate judges on: every event, or with a `fitter` a sample of the users.
    data: Dataset
    fitter: Fitter | None
    head: Head
    n_events: int
    #: The time of the newest event, or `NO_TIME`.
    newest: int


@contextmanager
def opened(database: Database) -> Iterator[Source]:
    if not database.settings.spark_master:
        yield _in_memory(database)
        return
    from app.training.spark import cluster, fitting
    from app.training.spark.spread import Spread

    with cluster.connected(database.settings) as context:
        spread = Spread.read(context, database)
        yield Source(
            spread.sample(), partial(fitting.fit, spread), spread.head, spread.n_events, spread.newest
        )


def _in_memory(database: Database) -> Source:
    snapshot, head = snapshots.current(database)
    with database.read() as connection:
        worth_saving = upkeep.snapshot_is_behind(connection, head)
    if worth_saving:
        # Only a cache. If the fault lasts, saving the model will say so.
        with suppress(OSError, StorageError):
            snapshots.save(database, snapshot, head)
    times = snapshot.log.events["time"]
    return Source(
        snapshot.dataset(database.settings), None, head, len(times), int(times.max(initial=NO_TIME))
    )
