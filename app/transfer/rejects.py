"""The file of unusable rows."""

import csv
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import IO

from app.transfer.reading.table import Reject
from app.transfer.spreadsheet import REJECT_COLUMNS, harmless
from app.transfer.values import text_of


class RejectsFile:
    """The rows as CSV, behind their line and cause, so that they can be mended and imported.

    It is made at the first reject, under a name that is free: an earlier file may be half mended.
    """

    def __init__(self, wanted: Path) -> None:
        self._wanted = wanted
        self._file: IO[str] | None = None
        self.path: Path | None = None

    def __call__(self, names: Sequence[str], rejects: Sequence[Reject]) -> None:
        rows: list[Sequence[object]] = [(line, cause, *cells) for line, cause, cells in rejects]
        if self._file is None:
            paths = (self._wanted.with_stem(self._wanted.stem + f"-{n}" * (n > 1)) for n in count(1))
            path = next(path for path in paths if not path.is_file())  # /dev/null will do.
            self._file, self.path = path.open("a", encoding="utf-8", newline=""), path
            rows.insert(0, (*REJECT_COLUMNS, *names))
        csv.writer(self._file).writerows(map(harmless, map(text_of, row)) for row in rows)

    def close(self) -> None:
        if self._file:
            self._file.close()
