"""Writing a great deal without keeping a running server's writes waiting."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from app.store.database import Database
from app.store.head import read_head

#: For its first 128 ms, a writer that waits for SQLite's lock tries again at least every 25 ms. So it gets
#: in at the first pause, if turns are shorter than the one and pauses longer than the other.
_TURN_SECONDS = 0.08
_PAUSE_SECONDS = 0.027
#: A server answers a write only once it has read all before it, and it reads more slowly than an import
#: writes. So while events are being posted, a pause lasts this many turns, and no backlog builds up.
_LIVE_PAUSE = 3
_FEWEST_ROWS, _MOST_ROWS = 2000, 100_000
#: Holds the pages that one turn changes, so that none is written twice.
_CACHE_KILOBYTES = 64_000


class Turns:
    """Short transactions with pauses between them, in which the caller can prepare the next."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._next_turn = 0.0
        #: The feed's count of events after the last turn, and whether anyone else has added to it.
        self._events: int | None = None
        self._site_is_live = False
        #: How many rows fit into the next turn.
        self.rows = _FEWEST_ROWS

    @contextmanager
    def write(self, rows: int) -> Iterator[Connection]:
        time.sleep(max(0, self._next_turn - time.monotonic()))
        with self._database.write() as connection:
            if self._database.is_sqlite:
                connection.exec_driver_sql(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
            self._site_is_live |= self._events not in (None, read_head(connection).events)
            started = time.monotonic()
            yield connection
            # Not the commit: it takes as long for a few rows, so a slow disk would only shrink the batches.
            seconds = max(time.monotonic() - started, 1e-6)
            self._events = read_head(connection).events
        pause = max(_PAUSE_SECONDS, _LIVE_PAUSE * seconds * self._site_is_live)
        self._next_turn = time.monotonic() + pause
        fitting = rows * _TURN_SECONDS / seconds
        if rows >= self.rows or fitting < rows:
            self.rows = int(max(_FEWEST_ROWS, min(fitting, 3 * self.rows, _MOST_ROWS)))
