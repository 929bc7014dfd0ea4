"""Parquet."""

import glob
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb

from app.domain.errors import InvalidError
from app.transfer.reading.table import BLOCK_CELLS, Block, Table, check_width
from app.transfer.scratch import connect

_FILE = "read_parquet($path, hive_partitioning = false)"


def read(path: Path, folder: Path) -> Table:
    rows = _rows(f"DESCRIBE FROM {_FILE}", path, folder, BLOCK_CELLS)
    names, kinds = zip(*(row[:2] for block in rows for row in block), strict=True)
    check_width(len(names))
    cells = ", ".join(_cell(f"#{place}", kind) for place, kind in enumerate(kinds, 1))
    return Table("Parquet", names, partial(_blocks, f"SELECT {cells} FROM {_FILE}", len(names), path, folder))


def _cell(column: str, kind: str) -> str:
    if kind == "FLOAT":  # Through text, so that 4.7 stays 4.7.
        return f"{column}::VARCHAR::DOUBLE"
    if kind == "BLOB":  # Older writers store text so.
        return f"coalesce(try(decode({column})), hex({column}))"
    if kind.startswith(("TIME", "DATE", "INTERVAL", "UUID")):
        return f"{column}::VARCHAR" + "[]" * kind.endswith("]")
    return column


def _blocks(query: str, width: int, path: Path, folder: Path) -> Iterator[Block]:
    [[(total,)]] = _rows(f"SELECT count(*) FROM {_FILE}", path, folder, 1)
    done = 0
    for rows in _rows(query, path, folder, min(10_000, BLOCK_CELLS // width)):
        yield Block(range(done + 1, done + 1 + len(rows)), rows, (done + len(rows)) / total)
        done += len(rows)


def _rows(query: str, path: Path, folder: Path, size: int) -> Iterator[list[tuple]]:  # type: ignore[type-arg]
    try:
        with connect(folder, megabytes=200) as duck:
            duck.execute(query, {"path": glob.escape(str(path.absolute()))})
            while rows := duck.fetchmany(size):
                yield rows
    except duckdb.Error as error:
        raise InvalidError(f"The Parquet file can't be read: {str(error).splitlines()[0]}") from None
