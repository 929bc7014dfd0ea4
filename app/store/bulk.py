"""Many rows at once, at the driver's speed."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

from sqlalchemy import Connection, Table

_Value = TypeVar("_Value")

#: SQLite takes at most 32,766 values in one statement.
_VALUES_A_STATEMENT = 10_000
_ROWS_A_STATEMENT = 100


def chunks(values: Sequence[_Value], size: int = _VALUES_A_STATEMENT) -> Iterator[Sequence[_Value]]:
    return (values[first : first + size] for first in range(0, len(values), size))


def insert_rows(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Each row has a value for every column, in the table's order."""
    if not rows:
        return
    columns = ", ".join(table.columns.keys())
    if connection.dialect.name == "sqlite":
        whole = len(rows) - len(rows) % _ROWS_A_STATEMENT
        _insert_together(connection, f"{table.name} ({columns})", rows[:whole], _ROWS_A_STATEMENT)
        _insert_together(connection, f"{table.name} ({columns})", rows[whole:], 1)
        return
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def _insert_together(connection: Connection, target: str, rows: Sequence[tuple[Any, ...]], size: int) -> None:
    """`size` rows to a statement. The driver is slow to bind None, so a column of nothing else is not bound."""
    if not rows:
        return
    values, marks = list(chain.from_iterable(rows)), ["?"] * len(rows[0])
    width = len(marks)
    for place in reversed(range(1, width)):
        if values[place] is None and values[place::width].count(None) == len(rows):
            del values[place::width]
            marks[place], width = "NULL", width - 1
    statement = f"INSERT INTO {target} VALUES " + ", ".join([f"({', '.join(marks)})"] * size)
    connection.exec_driver_sql(statement, list(map(tuple, chunks(values, size * width))))
