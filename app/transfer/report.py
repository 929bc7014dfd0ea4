"""What an import tells its user."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from app.domain.errors import InvalidError
from app.transfer.reading.table import Reject

SAMPLE_ROWS = 5
_LINES_A_CAUSE = 10
_MAX_CAUSES = 100

#: Takes the name of a step, the rows done in it, and its share done, from 0 to 1.
Progress = Callable[[str, int, float], None]
#: Takes the names of the columns and some unusable rows. Rows come in the order of the file.
RejectSink = Callable[[Sequence[str], Sequence[Reject]], None]


def ignore(*_: Any) -> None:
    """For a caller that wants no progress, or no rejects."""


class _Part(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Column(_Part):
    name: str
    field: str | None
    """What it was read as; null if it was not used."""
    reading: str = ""


class RejectCause(_Part):
    cause: str
    rows: int = 0
    lines: list[int] = []
    """The first few. In a JSON array or a Parquet file, the numbers of the records."""


class Report(_Part):
    format: str
    columns: list[Column] = []
    rows: int = 0
    """In the file, without blank ones."""
    stored: int = 0
    duplicates: int = 0
    """Rows that were stored already."""
    repeats: int = 0
    """Rows that gave way to a later one for the same item."""
    replaced: int = 0
    """Earlier events with no time, or earlier catalog entries, that gave way to this file's."""
    rejected: int = 0
    causes: list[RejectCause] = []
    notes: list[str] = []
    sample: list[dict[str, Any]] = []
    """In a dry run, the first rows as they would be stored."""
    dry_run: bool = False

    def count(self, rejects: Sequence[Reject]) -> None:
        causes = {cause.cause: cause for cause in self.causes}
        for line, text, _ in rejects:
            text = text if text in causes or len(causes) < _MAX_CAUSES else "other causes"
            cause = causes.get(text) or causes.setdefault(text, RejectCause(cause=text))
            cause.rows += 1
            if cause.rows <= _LINES_A_CAUSE:
                cause.lines.append(line)
        self.causes = sorted(causes.values(), key=lambda cause: -cause.rows)
        self.rejected += len(rejects)

    def check(self, strict: bool) -> None:
        """Stops an import that is strict and has unusable rows, or that has no others."""
        if self.rejected and (strict or self.rejected == self.rows):
            causes = "; ".join(
                f"{cause.cause} ({cause.rows:,}, first on line {cause.lines[0]})" for cause in self.causes[:5]
            )
            raise InvalidError(
                f"Nothing was stored: {self.rejected:,} of {self.rows:,} rows are unusable. {causes}"
            )
