"""Posted events share commits: all that arrive while one commit runs go into the next."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from app.domain.errors import UnavailableError
from app.domain.events import Event
from app.serving.mirror import Mirror
from app.store.events import append

MAX_WAITING_EVENTS = 50_000


class GroupCommit:
    """Lives on the event loop; the commits run in a thread."""

    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._thread = ThreadPoolExecutor(1, "commit")
        self._events: list[Event] = []
        self._waiting: list[tuple[slice, asyncio.Future[int]]] = []
        self._committing: asyncio.Task[None] | None = None

    async def store(self, events: list[Event]) -> int:
        """Stores all or none. Gives the number that were new, once they are durable and in the lists."""
        first = len(self._events)
        if first + len(events) > MAX_WAITING_EVENTS:
            raise UnavailableError("Events arrive faster than the database takes them. Nothing was stored.")
        stored = asyncio.get_running_loop().create_future()
        self._events += events
        self._waiting.append((slice(first, len(self._events)), stored))
        if self._committing is None:
            self._committing = asyncio.create_task(self._commit_all())
        return int(await stored)

    async def _commit_all(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            events, waiting, self._events, self._waiting = self._events, self._waiting, [], []
            try:
                new = await loop.run_in_executor(
                    self._thread, self._mirror.write, partial(append, events=events)
                )
                for own, stored in waiting:
                    if not stored.cancelled():
                        stored.set_result(sum(new[own]))
            except Exception as error:
                for _, stored in waiting:
                    if not stored.cancelled():
                        stored.set_exception(error)
        self._committing = None
