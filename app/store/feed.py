"""Following the change feed: bringing ids and histories in memory up to the head."""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
from sqlalchemy import Connection, select

from app.engine.arrays import Events, Indexes
from app.engine.vocabulary import Vocabulary
from app.store import events, tables
from app.store.bulk import chunks
from app.store.head import Head
from app.store.names import ids_from

#: Each add goes over the histories of its users, so large ones keep up with an import.
_EVENTS_AN_ADD = 250_000
_USERS_A_READ = 1000


class Sink(Protocol):
    """Where the events go: the live activity, or the log of the next snapshot."""

    def grow(self, n_users: int, n_items: int) -> None: ...
    def add(self, events: Events) -> None: ...
    def name_types(self, names: tuple[str, ...]) -> None: ...
    def rewrite(self, users: Indexes, events: Events) -> None: ...


AnySink = TypeVar("AnySink", bound=Sink)


@dataclass
class Follower(Generic[AnySink]):
    sink: AnySink
    users: Vocabulary
    items: Vocabulary
    types: tuple[str, ...]
    events: int
    rewrites: int

    def is_at(self, head: Head) -> bool:
        return (len(self.users), len(self.items), len(self.types), self.events, self.rewrites) == head[:5]

    def follow(self, connection: Connection, head: Head) -> None:
        """`connection` must see the one moment of `head`. After a failure, the next call carries on."""
        self.sink.grow(head.users, head.items)  # First, so that no reader finds an id without its place.
        self.users.extend(ids_from(connection, tables.users, len(self.users), head.users))
        self.items.extend(ids_from(connection, tables.items, len(self.items), head.items))
        self.types += tuple(ids_from(connection, tables.types, len(self.types), head.types))
        self.sink.name_types(self.types)
        from_scratch = self.events == 0
        while self.events < head.events:
            end = min(head.events, self.events + _EVENTS_AN_ADD)
            self.sink.add(events.read_range(connection, self.events, end))
            self.events = end
        if self.rewrites < head.rewrites:
            self._follow_rewrites(connection, reread=not from_scratch)
            self.rewrites = head.rewrites

    def _follow_rewrites(self, connection: Connection, reread: bool) -> None:
        rows = connection.execute(
            select(tables.rewrites).where(tables.rewrites.c.revision >= self.rewrites)
        ).all()
        for chunk in chunks([row.user_key for row in rows if reread], _USERS_A_READ):
            self.sink.rewrite(np.array(chunk, np.int32), events.read_users(connection, chunk))
        for row in rows:
            if row.erased:
                self.users.remove(row.user_key)
