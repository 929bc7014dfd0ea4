"""Work that would hold up the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from app.domain.errors import UnavailableError

_Result = TypeVar("_Result")


class Lane:
    """A few threads, and a queue for them that refuses rather than grows."""

    def __init__(self, threads: int, places: int, refusal: str) -> None:
        self._threads, self._free, self._refusal = ThreadPoolExecutor(threads, "lane"), places, refusal

    async def __call__(self, work: Callable[..., _Result], *arguments: Any, quick: bool = False) -> _Result:
        """For `quick` work a thread would cost more than it spares."""
        if quick:
            return work(*arguments)
        if not self._free:
            raise UnavailableError(self._refusal)
        self._free -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        finally:
            self._free += 1
