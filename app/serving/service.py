"""Everything that one API process holds."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from app.domain.errors import UnavailableError
from app.domain.events import Event, check_ratings
from app.domain.lists import ListRequest
from app.loops import repeating
from app.serving import lists, metrics
from app.serving.group_commit import GroupCommit
from app.serving.mirror import Mirror
from app.serving.tally import ListTally
from app.store.database import Database
from app.store.keys import ensure_keys

#: Slow answers that may run at once, and that may be running or waiting.
_THREADS, MAX_SLOW = 4, 100

_Result = TypeVar("_Result")


class Service:
    def __init__(self, database: Database) -> None:
        self.database, self.settings = database, database.settings
        self.keys = ensure_keys(database)
        self.mirror = Mirror(database)
        self.tally = ListTally(database)
        self._commits = GroupCommit(self.mirror)
        self._threads, self._slow = ThreadPoolExecutor(_THREADS, "answer"), 0

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.mirror.following(), repeating("metrics", self._gauge, 0.5), self.tally.flushing():
            yield

    def _gauge(self) -> None:
        metrics.FEED_LAG.set(time.monotonic() - self.mirror.current_at)
        metrics.SERVED_MODEL.set(self.mirror.site.version or 0)

    async def off_loop(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        """For computing that would hold up the other requests."""
        if self._slow >= MAX_SLOW:
            raise UnavailableError("Too many slow requests are waiting.")
        self._slow += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        finally:
            self._slow -= 1

    async def add_events(self, events: list[Event]) -> dict[str, Any]:
        check_ratings(events, self.settings.rating_scale)
        accepted = await self._commits.store(events) if events else 0
        answer: dict[str, Any] = {"accepted": accepted, "duplicates": len(events) - accepted}
        metrics.EVENTS.inc(accepted)
        if answer["duplicates"]:
            metrics.DUPLICATES.inc(answer["duplicates"])
        if unweighted := {event.type_name for event in events}.difference(self.settings.weights):
            answer["unweighted_types"] = sorted(unweighted)
        return answer

    async def list_items(self, request: ListRequest) -> dict[str, Any]:
        """A list that goes out to a visitor, and so is counted."""
        site = self.mirror.site
        if lists.is_quick(site, request):
            answer = lists.items(site, request)
        else:
            answer = await self.off_loop(lists.items, site, request)
        self.tally.count(site.version)
        if request.user_id or request.history or request.similar_to:
            metrics.ITEMS.inc(len(rows := answer["items"]))
            if rows and rows[-1]["source"] == "trending":
                metrics.FILLS.inc(sum(row["source"] == "trending" for row in rows))
        return answer
