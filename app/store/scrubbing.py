"""Clearing the traces that deleted ids leave in the database's own files."""

from app.domain.errors import UnavailableError
from app.store.database import Database


def scrub(database: Database) -> None:
    if not database.is_sqlite:
        with database.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM users")
        return
    # `secure_delete` zeroes a deleted row, but not the copies that earlier page splits left of it. Emptying
    # the table zeroes all its pages. VACUUM would too, but it stops writes for as long as all events take.
    with database.write() as connection:
        connection.exec_driver_sql("CREATE TABLE users_kept AS SELECT * FROM users")
        connection.exec_driver_sql("DELETE FROM users")
        connection.exec_driver_sql("INSERT INTO users SELECT * FROM users_kept")
        connection.exec_driver_sql("DROP TABLE users_kept")
    with database.connect() as connection:
        patience = connection.exec_driver_sql("PRAGMA busy_timeout").scalar_one()
        connection.exec_driver_sql("PRAGMA busy_timeout = 1000")  # Writes wait for as long as this does.
        try:
            blocked, _, _ = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {patience}")
    if blocked:
        raise UnavailableError(
            "A long read keeps the write-ahead log from being emptied; it will be tried again."
        )
