"""The file of unusable rows."""

import csv
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import IO

from app.transfer.reading.table import Reject
from app.transfer.spreadsheet import guarded
from app.transfer.values import text_of


class RejectsFile:
    """The rows as CSV, behind their line and cause, so that they can be mended and imported.

    It is made at the first reject, under a name that is free: the earlier file may be half mended.
    """

    def __init__(self, wanted: Path) -> None:
        self._wanted = wanted
        self._file: IO[str] | None = None
        self.path: Path | None = None

    def __call__(self, names: Sequence[str], rejects: Sequence[Reject]) -> None:
        rows = [(line, cause, *cells) for line, cause, cells in rejects]
        if self._file is None:
            self._file = self._create()
            rows.insert(0, ("rejected_line", "rejected_because", *names))
        csv.writer(self._file).writerows(
            [text and guarded(text) for text in map(text_of, row)] for row in rows
        )

    def _create(self) -> IO[str]:
        for number in count(1):
            self.path = self._wanted.with_stem(self._wanted.stem + f"-{number}" * (number > 1))
            if not self.path.exists():
                break
        assert self.path
        return self.path.open("x", encoding="utf-8", newline="")

    def close(self) -> None:
        if self._file:
            self._file.close()
