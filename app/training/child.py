"""A job's own process, so that its crash or its memory harms nothing else."""

import logging
import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import Connection

from app.domain.errors import NextpickError
from app.loops import when_orphaned
from app.settings import Settings
from app.store import jobs
from app.store.database import Database
from app.training import trainer, upkeep

_NICENESS = 10


class Child:
    """Spawned, not forked: neither threads nor database connections survive a fork."""

    def __init__(self, settings: Settings, claim: jobs.Claim) -> None:
        context = multiprocessing.get_context("spawn")
        self._reports, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_work, args=(settings, claim, sender), name=claim.kind)
        self._process.start()
        sender.close()
        self.progress = 0.0
        self._error: str | None = None

    def wait(self, seconds: float) -> bool:
        """Takes in a report, if one comes in time. False once the process has ended."""
        try:
            if self._reports.poll(seconds):
                report = self._reports.recv()
                self.progress, self._error = (
                    (self.progress, report) if isinstance(report, str) else (report, None)
                )
        except EOFError:
            self._process.join()
            return False
        return True

    @property
    def failure(self) -> str | None:
        code = self._process.exitcode
        if self._error or not code:
            return self._error
        if code > 0:
            return f"The training process ended with status {code}. The worker's log has the cause."
        hint = (
            " It may have run out of memory: add some, or lower `factors`." if code == -signal.SIGKILL else ""
        )
        return f"The training process was killed by {signal.Signals(-code).name}.{hint}"

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._reports.close()


def _work(settings: Settings, claim: jobs.Claim, reports: Connection) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # Sent to the whole group: the worker gives the job back.
        signal.signal(stop, signal.SIG_IGN)
    os.nice(_NICENESS)
    when_orphaned(lambda: os._exit(1))
    sending, sent = threading.Lock(), 0.0

    def on_progress(done: float) -> None:
        nonlocal sent
        with sending:
            if done >= sent + 0.005:
                reports.send(sent := float(done))

    database = Database(settings)
    try:
        (trainer.train if claim.kind == "train" else upkeep.run)(database, claim, on_progress)
    except NextpickError as error:
        reports.send(str(error))
    except MemoryError:
        reports.send("The training ran out of memory. Add some, or lower `factors` or `neighbors`.")
    except OSError as error:
        reports.send(f"Writing to {settings.data_dir} failed: {error}. Check its free space and permissions.")
    except Exception as error:
        logging.getLogger(__name__).exception("The job crashed")
        reports.send(f"The job crashed with {type(error).__name__}: {error}")
    finally:
        database.close()
