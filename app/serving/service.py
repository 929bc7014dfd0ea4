"""Everything that one API process holds."""

import ctypes
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from app.domain.errors import NextpickError
from app.domain.events import Event, check_ratings
from app.domain.items import Entry
from app.domain.lists import ListRequest
from app.loops import repeating
from app.serving import lists, metrics, predictions
from app.serving.group_commit import GroupCommit
from app.serving.lane import Lane
from app.serving.mirror import Mirror
from app.serving.tally import ListTally
from app.store import catalog, events
from app.store.database import Database
from app.store.keys import ensure_keys

#: Beyond these a request is told to retry: waiting events, other waits for the database, and slow answers.
MAX_EVENTS, MAX_WAITING, MAX_SLOW = 50_000, 200, 100
TOO_MANY_WAITING = "Too many requests are waiting for the database."

_Result = TypeVar("_Result")


class Service:
    def __init__(self, database: Database) -> None:
        self.database, self.settings = database, database.settings
        self.keys = ensure_keys(database)
        self.mirror = Mirror(database)
        self.tally = ListTally(database)
        # With one thread a slow answer would hold up the rest. With four, contending for the GIL halved the rate.
        self.compute = Lane(2, MAX_SLOW, "Too many slow requests are waiting.")
        self._reads, self._writes = (Lane(4, MAX_WAITING, TOO_MANY_WAITING) for _ in range(2))
        self._events = GroupCommit(self.mirror, events.append, MAX_EVENTS)
        self._edits = GroupCommit(self.mirror, catalog.edit, MAX_WAITING)

    @contextmanager
    def running(self) -> Iterator[None]:
        with (
            self.mirror.following(),
            self.tally.flushing(),
            repeating("metrics", self._gauge, 0.5),
            repeating("memory", _give_memory_back, 5),
        ):
            yield

    def _gauge(self) -> None:
        metrics.FEED_LAG.set(time.monotonic() - self.mirror.current_at)
        metrics.SERVED_MODEL.set(self.mirror.site.version or 0)

    async def read(self, query: Callable[..., _Result], *arguments: Any) -> _Result:
        """`query` takes a connection first, as `change` does in `write`."""

        def run() -> _Result:
            with self.database.read() as connection:
                return query(connection, *arguments)

        return await self._reads(run)

    async def write(self, change: Callable[..., _Result], *arguments: Any) -> _Result:
        return await self._writes(self.mirror.write, change, *arguments)

    async def add_events(self, posted: list[Event]) -> dict[str, Any]:
        check_ratings(posted, self.settings.rating_scale)
        accepted = sum(await self._events.store(posted)) if posted else 0
        answer: dict[str, Any] = {"accepted": accepted, "duplicates": len(posted) - accepted}
        metrics.EVENTS.inc(accepted)
        if answer["duplicates"]:
            metrics.DUPLICATES.inc(answer["duplicates"])
        if unweighted := {event.type_name for event in posted}.difference(self.settings.weights):
            answer["unweighted_types"] = sorted(unweighted)
        return answer

    async def edit_item(self, edit: catalog.Edit) -> Entry:
        (outcome,) = await self._edits.store([edit])
        if isinstance(outcome, NextpickError):
            raise outcome
        return outcome

    async def list_items(self, request: ListRequest) -> dict[str, Any]:
        """A list that goes out to a visitor, and so is counted."""
        site = self.mirror.site
        answer = await self.compute(lists.items, site, request, quick=lists.is_quick(site, request))
        self.tally.count(site.version)
        if request.user_id or request.history or request.similar_to:
            metrics.ITEMS.inc(len(rows := answer["items"]))
            if rows and rows[-1]["source"] == "trending":
                metrics.FILLS.inc(sum(row["source"] == "trending" for row in rows))
        return answer

    async def predict(self, user_ids: list[str], item_ids: list[str]) -> dict[str, Any]:
        site = self.mirror.site
        quick = len(set(user_ids)) == 1 and lists.is_light(site, user_ids[0], len(item_ids), len(site.items))
        found = await self.compute(predictions.predict, site, user_ids, item_ids, quick=quick)
        return {"predictions": found, "model": site.version}


def _give_memory_back() -> None:
    """glibc keeps, for each thread, the most that one request ever needed. Other C libraries lack this call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(ctypes.c_size_t(0))
