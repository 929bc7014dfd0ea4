"""Regular CSV straight into DuckDB, several times faster than row by row.

DuckDB tells no line numbers, so it serves only where every line is one whole row. Most large files are so.
"""

import csv
import glob
from collections.abc import Mapping

import duckdb

from app.transfer.reading.source import Source
from app.transfer.reading.table import MAX_LINE, Table
from app.transfer.scratch import Duck, one

_BYTES_A_READ = 2**22


def load(source: Source, table: Table, duck: Duck, places: Mapping[str, int]) -> bool:
    """Makes the view `texts`, of `line` and the columns at these places, if the file is regular."""
    if (lines := _count_lines(source, str(table.separator).encode())) is None:
        return False
    columns = {f"c{place}": "VARCHAR" for place in range(len(table.names))}
    try:
        duck.execute(
            f"""CREATE TABLE cells AS
                SELECT {", ".join(f"coalesce(c{place}, '') AS {field}" for field, place in places.items())}
                FROM read_csv(
                    $path, columns = {columns}, delim = $separator, quote = '"', escape = '"', header = false,
                    skip = {table.header_line}, compression = '{"gzip" if source.is_packed else "none"}',
                    max_line_size = {csv.field_size_limit()}, buffer_size = {_BYTES_A_READ},
                    auto_detect = false, strict_mode = true, hive_partitioning = false
                )""",
            {"path": glob.escape(str(source.path.absolute())), "separator": table.separator},
        )
    except duckdb.Error:
        return False
    # What may be a blank row or a repeat of the header.
    doubtful = " AND ".join(f"trim({field}) IN ('', ?)" for field in list(places)[:2])
    names = [table.names[place] for place in places.values()][:2]
    if (
        one(duck, "SELECT count(*) FROM cells") != lines - table.header_line
        or duck.execute(f"FROM cells WHERE {doubtful} LIMIT 1", names).fetchall()
    ):
        duck.execute("DROP TABLE cells")
        return False
    duck.execute(f"CREATE VIEW texts AS SELECT rowid + {table.header_line + 1} AS line, * FROM cells")
    return True


def _count_lines(source: Source, separator: bytes) -> int | None:
    """None where the two readers could differ: at mixed line ends, and at spaces beside a cell's quotes."""
    spaced = (separator + b' "', b'\n "', b'  "', b'" ' + separator, b'" \r', b'" \n', b'"  ')
    lines, returns, ended = 0, 0, True
    with source.binary() as (file, _):
        while data := file.read(_BYTES_A_READ) + file.readline(MAX_LINE):
            lines, ended = lines + data.count(b"\n"), data.endswith(b"\n")
            pairs = data.count(b"\r\n") if b"\r" in data else 0
            framed = b"\n" + data + b"\n" if b'"' in data else b""
            if (b"\r" in data and data.count(b"\r") != pairs) or any(mark in framed for mark in spaced):
                return None
            returns += pairs
    return lines + (not ended) if returns in (0, lines) else None
