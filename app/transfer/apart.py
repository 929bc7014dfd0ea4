"""An import in a process of its own, so that a server lends it neither its interpreter nor its memory."""

import multiprocessing
import re
import signal
import tempfile
from collections.abc import Sequence
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path

from pydantic import BaseModel

from app.domain.errors import NextpickError, UnavailableError
from app.settings import Settings
from app.store.database import Database
from app.transfer.options import EventOptions, ItemOptions
from app.transfer.reading.table import Reject
from app.transfer.report import Report

MAX_REJECTS = 100
_MAX_CELLS, _MAX_CELL_LENGTH = 50, 300


class RejectedRow(BaseModel):
    line: int
    cause: str
    cells: list[str]


class UploadReport(Report):
    rejects: list[RejectedRow]
    """The first 100 unusable rows, with long cells cut short."""


def import_apart(settings: Settings, path: Path, options: EventOptions | ItemOptions) -> UploadReport:
    """Blocks until it is done. Its scratch files go into the file's folder, which the caller removes."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_run, args=(settings, path, options, sender), daemon=True)
    with receiver:
        with sender:
            child.start()
        try:
            outcome: UploadReport | NextpickError = receiver.recv()
        except EOFError:
            outcome = UnavailableError(
                "The import stopped before its end. Upload the file again to complete it."
            )
        child.join()
    if isinstance(outcome, NextpickError):
        raise outcome
    return outcome


def _run(settings: Settings, path: Path, options: EventOptions | ItemOptions, sender: Connection) -> None:
    from app.transfer.events import import_events
    from app.transfer.items import import_items
    from app.transfer.values import text_of

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server finishes its requests before it stops.
    tempfile.tempdir = str(path.parent)
    kept: list[RejectedRow] = []

    def keep(_: Sequence[str], rejects: Sequence[Reject]) -> None:
        for line, cause, cells in rejects[: MAX_REJECTS - len(kept)]:
            texts = [text_of(cell)[:_MAX_CELL_LENGTH] for cell in cells[:_MAX_CELLS]]
            kept.append(RejectedRow(line=line, cause=cause, cells=texts))

    try:
        with closing(Database(settings)) as database:
            if isinstance(options, EventOptions):
                report = import_events(database, path, options, keep=keep)
            else:
                report = import_items(database, path, options, keep=keep)
    except NextpickError as error:
        sender.send(type(error)(_as_query(str(error))))
    else:
        report.notes = list(map(_as_query, report.notes))
        sender.send(UploadReport(**dict(report), rejects=kept))


def _as_query(message: str) -> str:
    """Names the query's parameters where a message names the command's flags."""
    options = EventOptions.model_fields | ItemOptions.model_fields
    flags = {"--" + name.replace("_", "-"): name for name in options}
    return re.sub(r"--[a-z-]+", lambda flag: flags.get(flag[0], flag[0]), message)
