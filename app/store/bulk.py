"""Many rows at once, at the driver's speed."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, TypeVar

from sqlalchemy import Column, Connection, Select, Table

_Value = TypeVar("_Value")

#: SQLite takes at most 32,766 values in one statement.
_VALUES_A_STATEMENT = 10_000
_ROWS_A_STATEMENT = 100
_ROWS_A_READ = 20_000


def chunks(values: Sequence[_Value], size: int = _VALUES_A_STATEMENT) -> Iterator[Sequence[_Value]]:
    return (values[first : first + size] for first in range(0, len(values), size))


def look_up(connection: Connection, wanted: Sequence[Column[Any]], **given: Sequence[Any]) -> list[Any]:
    """Rows of the `wanted` columns, for each row of the `given` columns of that table. Those need an index."""
    table, columns = wanted[0].table, list(given.values())
    places = [f"column{n}" for n in range(1, len(given) + 1)]
    same = " AND ".join(f"{name} = {place}" for name, place in zip(given, places, strict=True))
    # To SQLite, CROSS JOIN means that the left side leads.
    query = f"SELECT {', '.join(column.name for column in wanted)} FROM {{}} CROSS JOIN {table} WHERE {same}"
    if connection.dialect.name == "sqlite":
        driver: Any = connection.connection.driver_connection
        return [
            row
            for marks, batch in _in_statements(columns)
            for values in batch
            for row in driver.execute(query.format(f"({marks})"), values).fetchall()
        ]
    arrays = ", ".join(f"%b::{table.c[name].type}[]" for name in given)
    source = f"unnest({arrays}) AS given ({', '.join(places)})"
    return list(map(tuple, connection.exec_driver_sql(query.format(source), tuple(map(list, columns)))))


def read_columns(connection: Connection, statement: Select[Any]) -> Iterator[list[tuple[Any, ...]]]:
    """A result of any size, in batches of columns. The statement's parameters must be numbers."""
    query = str(statement.compile(connection, compile_kwargs={"literal_binds": True}))
    driver: Any = connection.connection.driver_connection
    # On PostgreSQL, only a cursor with a name leaves the result on the server.
    named = {} if connection.dialect.name == "sqlite" else {"name": "columns", "binary": True}
    with closing(driver.cursor(**named)) as cursor:
        cursor.execute(query)
        while rows := cursor.fetchmany(_ROWS_A_READ):
            yield list(zip(*rows, strict=True))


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
        for marks, batch in _in_statements(list(sent.values())):
            connection.exec_driver_sql(f"INSERT INTO {target} {marks}", batch)
        return
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in zip(*sent.values(), strict=True):
            copy.write_row(row)


def _in_statements(columns: Sequence[Sequence[Any]]) -> Iterator[tuple[str, list[tuple[Any, ...]]]]:
    """A VALUES clause of many rows, which halves SQLite's time, with each filling of it; then the remainder."""
    width, size = len(columns), len(columns[0])
    values: list[Any] = [None] * (width * size)
    for place, column in enumerate(columns):
        values[place::width] = column
    whole = width * (size - size % _ROWS_A_STATEMENT)
    for part, rows in ((values[:whole], _ROWS_A_STATEMENT), (values[whole:], 1)):
        if part:
            marks = ", ".join([f"({', '.join('?' * width)})"] * rows)
            yield f"VALUES {marks}", list(map(tuple, chunks(part, rows * width)))
