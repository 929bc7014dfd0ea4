"""An import's report, for people."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from app.cli.terminal import print_table

if TYPE_CHECKING:
    from app.transfer.report import Report


def print_report(report: "Report", rejects: Path | None) -> None:
    print(f"Read as {report.format}.\n")
    columns = [(column.name, column.field or "not used", column.reading) for column in report.columns]
    print_table(("Column", "Field", "Read as"), columns)
    if rows := report.sample:
        print()
        fields = [name for name in rows[0] if any(row[name] not in (None, [], {}) for row in rows)]
        print_table(fields, ([_cell(row[name]) for name in fields] for row in rows))
    if report.causes:
        print()
        causes = [
            (
                f"{cause.rows:,}",
                cause.cause,
                ", ".join(map(str, cause.lines)) + ", ..." * (cause.rows > len(cause.lines)),
            )
            for cause in report.causes
        ]
        print_table(("Unusable", "Cause", "Lines"), causes)
    print("", *report.notes, _outcome(report, rejects), sep="\n")


def _cell(value: Any) -> str | None:
    if isinstance(value, list | dict | bool):
        return orjson.dumps(value).decode()
    return None if value is None else str(value)


def _outcome(report: "Report", rejects: Path | None) -> str:
    repeats = f"; {report.repeats:,} only repeat an item" * bool(report.repeats)
    if report.dry_run:
        usable = report.rows - report.rejected
        return f"Dry run: {usable:,} of {report.rows:,} rows are usable{repeats}. Nothing was stored."
    return (
        f"Stored {report.stored:,} of {report.rows:,} rows{repeats}"
        + f"; {report.duplicates:,} were there already" * bool(report.duplicates)
        + f"; {report.replaced:,} earlier ones were replaced" * bool(report.replaced)
        + f"; {report.rejected:,} are unusable, and listed in {rejects}" * bool(report.rejected)
        + "."
    )
