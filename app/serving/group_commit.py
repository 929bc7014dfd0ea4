"""Writes of one kind share commits: all that arrive while one commit runs go into the next."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from sqlalchemy import Connection

from app.domain.errors import UnavailableError
from app.serving.mirror import Mirror

_Row = TypeVar("_Row")
_Outcome = TypeVar("_Outcome")


class GroupCommit(Generic[_Row, _Outcome]):
    """Lives on the event loop; the commits run in a thread. `apply` gives an outcome for each row."""

    def __init__(
        self, mirror: Mirror, apply: Callable[[Connection, Sequence[_Row]], list[_Outcome]], most_waiting: int
    ) -> None:
        self._mirror, self._apply, self._most_waiting = mirror, apply, most_waiting
        self._thread = ThreadPoolExecutor(1, "commit")
        self._rows: list[_Row] = []
        self._waiting: list[tuple[slice, asyncio.Future[list[_Outcome]]]] = []
        self._committing: asyncio.Task[None] | None = None

    async def store(self, rows: list[_Row]) -> list[_Outcome]:
        """Gives their outcomes, once they are durable and in the lists."""
        first = len(self._rows)
        if first + len(rows) > self._most_waiting:
            raise UnavailableError("Writes arrive faster than the database takes them. Nothing was stored.")
        stored: asyncio.Future[list[_Outcome]] = asyncio.get_running_loop().create_future()
        self._rows += rows
        self._waiting.append((slice(first, len(self._rows)), stored))
        if self._committing is None:
            self._committing = asyncio.create_task(self._commit_all())
        return await stored

    async def _commit_all(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            rows, waiting, self._rows, self._waiting = self._rows, self._waiting, [], []
            try:
                outcomes = await loop.run_in_executor(self._thread, self._mirror.write, self._apply, rows)
                for own, stored in waiting:
                    if not stored.cancelled():
                        stored.set_result(outcomes[own])
            except Exception as error:
                for _, stored in waiting:
                    if not stored.cancelled():
                        stored.set_exception(error)
        self._committing = None
