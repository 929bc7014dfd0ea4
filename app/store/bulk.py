"""Many rows at once, at the driver's speed."""

from collections.abc import Iterator, Sequence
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
    if rows:
        insert_columns(connection, table, list(zip(*rows, strict=True)))


def insert_columns(connection: Connection, table: Table, columns: Sequence[Sequence[Any]]) -> None:
    """All of the table's, in its order. One that holds only None is not sent: drivers are slow with None."""
    size = len(columns[0])
    sent = {
        name: column
        for name, column in zip(table.columns.keys(), columns, strict=True)
        if column[0] is not None or column.count(None) < size
    }
    target = f"{table.name} ({', '.join(sent)})"
    if connection.dialect.name == "sqlite":
        _insert_together(connection, target, list(sent.values()))
        return
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in zip(*sent.values(), strict=True):
            copy.write_row(row)


def _insert_together(connection: Connection, target: str, columns: Sequence[Sequence[Any]]) -> None:
    """Many rows to a statement, which takes half the time, and the remainder one by one."""
    width, size = len(columns), len(columns[0])
    values: list[Any] = [None] * (width * size)
    for place, column in enumerate(columns):
        values[place::width] = column
    whole = width * (size - size % _ROWS_A_STATEMENT)
    for part, rows in ((values[:whole], _ROWS_A_STATEMENT), (values[whole:], 1)):
        if part:
            statement = f"INSERT INTO {target} VALUES " + ", ".join([f"({', '.join('?' * width)})"] * rows)
            connection.exec_driver_sql(statement, list(map(tuple, chunks(part, rows * width))))
