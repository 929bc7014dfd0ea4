"""Writing a great deal without keeping a running server's writes waiting."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from app.store.database import Database

#: For its first 128 ms, a writer that waits for SQLite's lock tries again at least every 25 ms. So it gets
#: in at the first pause, if turns are shorter than the one and pauses longer than the other.
_TURN_SECONDS = 0.08
_PAUSE_SECONDS = 0.027
_FEWEST_ROWS, _MOST_ROWS = 2000, 100_000
#: Holds the pages that one turn changes, so that none is written twice.
_CACHE_KILOBYTES = 64_000


class Turns:
    """Short transactions with pauses between them, in which the caller can prepare the next."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._ended = 0.0
        #: How many rows fit into the next turn.
        self.rows = _FEWEST_ROWS

    @contextmanager
    def write(self, rows: int) -> Iterator[Connection]:
        if self._database.is_sqlite:  # PostgreSQL queues its writers fairly.
            time.sleep(max(0, self._ended + _PAUSE_SECONDS - time.monotonic()))
        with self._database.write() as connection:
            if self._database.is_sqlite:
                connection.exec_driver_sql(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
            started = time.monotonic()
            yield connection
            # Not the commit: it takes as long for a few rows, so a slow disk would only shrink the batches.
            fitting = rows * _TURN_SECONDS / max(time.monotonic() - started, 1e-6)
        self._ended = time.monotonic()
        if rows >= self.rows or fitting < rows:
            self.rows = int(max(_FEWEST_ROWS, min(fitting, 3 * self.rows, _MOST_ROWS)))
