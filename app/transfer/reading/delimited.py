"""CSV, TSV and their kin."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from app.domain.errors import InvalidError
from app.transfer.columns import Layout
from app.transfer.options import FileOptions
from app.transfer.reading import regular
from app.transfer.reading.source import Source, blocks_of_lines
from app.transfer.reading.table import HEAD_ROWS, Block, Reject, Table, headed

_SEPARATORS = (",", "\t", ";", "|", "::")
#: Stands in for a separator of several characters, which the reader does not take.
_UNIT = "\x1f"


@dataclass(frozen=True)
class _Dialect:
    separator: str
    #: A space follows each separator.
    spaced: bool = False

    def reader(self, lines: Sequence[str] | Iterator[str], **more: Any) -> Any:
        if len(self.separator) == 1:
            return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.spaced, **more)
        return csv.reader((line.replace(self.separator, _UNIT) for line in lines), delimiter=_UNIT, **more)

    def alone(self, line: str) -> list[str] | None:
        """A line whose quotes break the rules. In a tab-separated file they are usually part of the text."""
        try:
            if self.separator == "\t":
                return list(next(self.reader([line], quoting=csv.QUOTE_NONE)))
            return None if line.count('"') % 2 else list(next(self.reader([line])))
        except csv.Error:
            return None


def read(source: Source, layout: Layout, options: FileOptions) -> Table:
    with source.text() as (file, _):
        lines = next(blocks_of_lines(file), [])[: HEAD_ROWS + (options.header_line or 0)]
    if lines and lines[0].count("\0") > 1:
        raise InvalidError(
            "The file is not text, Parquet or a workbook. If it is UTF-16, give --encoding utf-16-le."
        )
    dialect = _dialect([line[:10_000] for line in lines if line.strip()], layout, options)
    form = f"text separated by {'tabs' if dialect.separator == chr(9) else repr(dialect.separator)}"
    table = headed(form, partial(_blocks, source, dialect), layout, options, dialect.separator)
    if source.encoding in (None, "utf-8") and len(dialect.separator) == 1 and not dialect.spaced:
        return replace(table, load=partial(regular.load, source, table))
    return table


def _dialect(lines: Sequence[str], layout: Layout, options: FileOptions) -> _Dialect:
    """The separator that lays bare the most names of columns. Without a header, the sniffer's."""
    dialects = [_Dialect(mark) for mark in ([options.separator] if options.separator else _SEPARATORS)]
    names, dialect, row = max(
        (
            (layout.likeness(row, options), dialect, row)
            for line in lines
            for dialect in dialects
            if len(row := dialect.alone(line) or []) > 1
        ),
        key=lambda found: (found[0], len(found[2])),
        default=(0, dialects[0], []),
    )
    if names < len(layout.required) and row and not options.separator:
        dialect = _Dialect(_sniffed(lines[-20:]))
        row = dialect.alone(lines[0]) or []
    return replace(dialect, spaced=len(row) > 1 and all(cell.startswith(" ") for cell in row[1:]))


def _sniffed(lines: Sequence[str]) -> str:
    # A comma beside these is a decimal mark or part of a text, yet the sniffer would prefer it.
    for separator in ("::", "\t", ";"):
        if all(separator in line for line in lines):
            return separator
    try:
        return csv.Sniffer().sniff("".join(lines)[:5000], ",\t;|").delimiter
    except csv.Error:
        return ","


def _blocks(source: Source, dialect: _Dialect) -> Iterator[Block]:
    with source.text() as (file, share):
        first = 1
        left: list[str] = []
        for lines in blocks_of_lines(file):
            lines = left + lines
            block, used = _parsed(lines, first, dialect, more_follow=True)
            yield replace(block, share=share())
            first, left = first + used, lines[used:]
        yield _parsed(left, first, dialect, more_follow=False)[0]


def _parsed(lines: list[str], first: int, dialect: _Dialect, more_follow: bool) -> tuple[Block, int]:
    """The rows, and the number of lines used: a quoted cell that is still open waits for the next lines."""
    try:
        rows = list(dialect.reader(lines, strict=True))
        if len(rows) == len(lines):
            return Block(range(first, first + len(rows)), rows, 1), len(lines)
    except csv.Error:
        pass
    starts, rows, rejects, used = [], [], [], 0
    while used < len(lines):
        skipped, reader = used, dialect.reader(islice(lines, used, None), strict=True)
        try:
            for row in reader:
                starts.append(first + used)
                rows.append(row)
                used = skipped + reader.line_num
        except csv.Error as error:
            if more_follow and "unexpected end" in str(error):
                break
            if (row := dialect.alone(lines[used])) is None:
                cause = f"has an unclosed quote, or a cell of over {csv.field_size_limit():,} characters"
                rejects.append(Reject(first + used, cause, [lines[used].rstrip("\r\n")]))
            else:
                starts.append(first + used)
                rows.append(row)
            used += 1
    return Block(starts, rows, 1, rejects), used
