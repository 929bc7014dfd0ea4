"""Counting lists in memory, so that a request never writes to the database."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from app.domain.errors import UnavailableError
from app.loops import repeating
from app.store import results
from app.store.database import Database, now

log = logging.getLogger(__name__)

FLUSH_SECONDS = 5


class ListTally:
    """The counts only ever grow, so the one thread that adds to them needs no lock."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._served: defaultdict[int, int] = defaultdict(int)
        self._stored: Counter[int] = Counter()
        self._flushing = threading.Lock()

    def count(self, model: int | None) -> None:
        self._served[model or 0] += 1

    def flush(self) -> None:
        """After a failure, the next call stores these counts too."""
        with self._flushing:
            served = Counter(self._served.copy())
            if new := served - self._stored:
                with self._database.write() as connection:
                    results.count_lists(connection, now(), new)
                self._stored = served

    @contextmanager
    def flushing(self) -> Iterator[None]:
        with repeating("results", self.flush, FLUSH_SECONDS):
            yield
        try:
            self.flush()
        except UnavailableError as error:
            log.warning("The last lists served were not counted. %s", error)
