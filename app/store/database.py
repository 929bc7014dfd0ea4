"""Connections and transactions, the same on SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, inspect, make_url

from app.domain.errors import InvalidError, UnavailableError
from app.settings import PREFIX, Settings
from app.store.head import get_state

#: How long a write waits for another before the caller is told to retry.
LOCK_SECONDS = 15
#: Each file there is named for its revision, and revisions count up: 0001, 0002.
_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x6E657874


class Database:
    """Writers take turns, on both databases. That is what lets a follower read the feed by key."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidError(f"{PREFIX}DATA_DIR: {error}") from None
        url = _url(settings)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self._turn = threading.Lock()
        self.engine = _sqlite(url) if self.is_sqlite else _postgresql(url)
        driver = self.engine.dialect.loaded_dbapi  # Bulk reads and writes raise the driver's own errors.
        self._outages = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, driver.OperationalError)

    @staticmethod
    def missing_file(settings: Settings) -> Path | None:
        """The SQLite file that opening would create, if it would."""
        url = _url(settings)
        path = Path(url.database or "").absolute()
        return path if url.get_backend_name() == "sqlite" and not path.exists() else None

    @classmethod
    def open(cls, settings: Settings) -> "Database":
        """Connected and migrated."""
        database = cls(settings)
        database.migrate()
        return database

    @cached_property
    def site_name(self) -> str:
        """Drawn when the tables were made."""
        with self.connect() as connection:
            return str(get_state(connection, "site"))

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Sees one moment throughout, and blocks no one."""
        with self.connect() as connection:
            start = "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
            connection.exec_driver_sql(start)
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Holds the write lock, and commits durably at the end. Keep it short."""
        # A process's own writers queue here: SQLite's would sleep and retry, and PostgreSQL's fill the pool.
        if not self._turn.acquire(timeout=LOCK_SECONDS):
            raise UnavailableError("The database is not available: an earlier write still waits for it")
        try:
            with self.connect() as connection:
                lock = "BEGIN IMMEDIATE" if self.is_sqlite else "SELECT id FROM head FOR UPDATE"
                connection.exec_driver_sql(lock)
                yield connection
                connection.commit()
        finally:
            self._turn.release()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """For a single statement, or one that can't run in a transaction on SQLite."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except self._outages as error:
            cause = str(getattr(error, "orig", error)).strip().splitlines()[0]
            raise UnavailableError(f"The database is not available: {cause}") from error

    def migrate(self) -> None:
        newest = max(path.name for path in _MIGRATIONS.glob("versions/*.py")).partition("_")[0]
        with self.connect() as connection:
            migrated = inspect(connection).has_table("alembic_version")
            reached = (
                migrated and connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
            )
        if reached != newest:  # Otherwise Alembic is not imported, and no writer is waited for.
            self.upgrade(newest)

    def upgrade(self, revision: str) -> None:
        """Safe when several processes start together."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        with self.connect() as connection:
            lock = "BEGIN IMMEDIATE" if self.is_sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            connection.exec_driver_sql(lock)
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, revision)
            except CommandError as error:
                raise InvalidError(
                    f"The database belongs to a newer Nextpick or to another program ({error}). "
                    f"Upgrade Nextpick, or point {PREFIX}DATABASE_URL at a database of its own."
                ) from None
            connection.commit()

    def back_up(self, file: Path) -> None:
        """A consistent copy, while others go on writing."""
        if not self.is_sqlite:
            raise InvalidError("Back PostgreSQL up with its own tools, such as `pg_dump`.")
        try:
            file.touch(mode=0o600, exist_ok=False)
        except OSError as error:
            raise InvalidError(f"The backup needs a new file: {error}") from None
        try:
            with self.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(file),))
        except BaseException:
            file.unlink()
            raise

    def close(self) -> None:
        self.engine.dispose()


def now() -> int:
    """In the unit of the tables."""
    return time.time_ns() // 1000


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.data_dir / "nextpick.db"))
    try:
        url = make_url(settings.database_url.get_secret_value())
    except (exc.ArgumentError, ValueError):
        raise InvalidError(f"{PREFIX}DATABASE_URL: is not a valid URL") from None
    return url if url.drivername == "sqlite" else url.set(drivername="postgresql+psycopg")


def _sqlite(url: URL) -> Engine:
    arguments = {"timeout": LOCK_SECONDS, "isolation_level": None, "check_same_thread": False}
    engine = create_engine(
        url, connect_args=arguments, hide_parameters=True, max_overflow=40, pool_use_lifo=True
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        _use_wal(connection)
        connection.execute("PRAGMA synchronous = FULL")  # Anything less can lose a commit with the power.
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA journal_size_limit = 67108864")

    return engine


def _use_wal(connection: sqlite3.Connection) -> None:
    """The switch of a new file ignores the busy timeout, so processes that start together must retry."""
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _postgresql(url: URL) -> Engine:
    # Without these, a server that vanishes from the network leaves a call hanging for many minutes.
    patience = {"connect_timeout": "5", "tcp_user_timeout": "15000", "keepalives_idle": "10"}
    try:
        engine = create_engine(
            url.set(query=patience | dict(url.query)),
            hide_parameters=True,
            pool_timeout=5,
            pool_use_lifo=True,
        )
    except ModuleNotFoundError:
        raise InvalidError(f"{PREFIX}DATABASE_URL: PostgreSQL needs the `postgres` extra installed") from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute(f"SET lock_timeout = '{LOCK_SECONDS}s'")
        connection.commit()

    return engine
