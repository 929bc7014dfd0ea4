"""Background threads: work that repeats and outlives its own failures, and a watch on the parent."""

import logging
import multiprocessing
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from app.domain.errors import NextpickError

log = logging.getLogger(__name__)

_PAUSE_AFTER_FAILURE = 0.5


@contextmanager
def repeating(name: str, step: Callable[[], object], pause: float) -> Iterator[None]:
    """Calls `step` in a thread, `pause` seconds apart. A run of failures is logged once, and so is its end."""
    stopped = threading.Event()

    def loop() -> None:
        failure: type[Exception] | None = None
        while True:
            try:
                step()
                if failure:
                    log.info("The %s loop works again", name)
                failure = None
            except Exception as error:
                if type(error) is not failure:
                    unforeseen = not isinstance(error, NextpickError)
                    log.error("The %s loop fails, and keeps trying: %s", name, error, exc_info=unforeseen)
                failure = type(error)
            if stopped.wait(max(pause, _PAUSE_AFTER_FAILURE) if failure else pause):
                return

    thread = threading.Thread(target=loop, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def when_orphaned(leave: Callable[[], object]) -> None:
    """Calls `leave` if the process that spawned this one dies, however suddenly."""
    parent = multiprocessing.parent_process()

    def watch() -> None:
        if parent:
            parent.join()
            leave()

    threading.Thread(target=watch, name="parent", daemon=True).start()
