"""Files that have the date in one column and the time of day in another."""

import re
from collections.abc import Iterator
from dataclasses import replace

from app.transfer.columns import plain
from app.transfer.reading.table import Block, Cells, Table, is_blank

_CLOCK = re.compile(r"\s*\d\d?:\d\d")


def with_clock_joined(table: Table) -> Table:
    names = list(map(plain, table.names))
    if names.count("date") != 1 or names.count("time") != 1:
        return table
    date, clock = names.index("date"), names.index("time")
    clocks = (row[clock] for block in table.blocks() for row in block.rows if not is_blank(row[clock]))
    if not _CLOCK.match(str(next(clocks, ""))):
        return table

    def joined(row: Cells) -> Cells:
        if is_blank(row[date]) or is_blank(row[clock]):
            return row
        return [*row[:date], f"{str(row[date]).strip()} {str(row[clock]).strip()}", *row[date + 1 :]]

    def blocks() -> Iterator[Block]:
        return (replace(block, rows=list(map(joined, block.rows))) for block in table.blocks())

    renamed = [f"{name} (joined to the date)" if n == clock else name for n, name in enumerate(table.names)]
    return replace(table, names=renamed, blocks=blocks, load=None)
