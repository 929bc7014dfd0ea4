"""Model versions: a row each, and a folder."""

import secrets
import zlib
from collections.abc import Callable

from sqlalchemy import Connection, delete, insert, select

from app.domain.errors import NotFoundError
from app.domain.fields import from_microseconds
from app.domain.training import Facts, Version
from app.engine.model import Model
from app.settings import Settings
from app.store import jobs, tables
from app.store.database import Database, now
from app.store.head import get_state, read_head, set_state
from app.store.shelf import Shelf

_models = tables.models


def shelf_of(database: Database) -> Shelf:
    """A model's folder is named after the lease of the job that made it."""
    return Shelf(database, "models")


def store_name(settings: Settings) -> str:
    """The same for all processes that share a model store."""
    if settings.model_url:
        return f"{zlib.crc32(settings.model_url.encode()):08x}"
    path = settings.data_dir / "store-name"
    if not path.exists():
        path.write_text(secrets.token_hex(8))
    return path.read_text()


def versions(connection: Connection) -> list[Version]:
    """Newest first."""
    live = read_head(connection).model
    return [
        Version(**facts, version=version, created_at=from_microseconds(created_at), active=version == live)
        for version, _, created_at, facts in connection.execute(
            select(_models).order_by(_models.c.version.desc())
        )
    ]


def live_version(connection: Connection) -> Version | None:
    return next((version for version in versions(connection) if version.active), None)


def name_of(database: Database, version: int) -> str:
    with database.connect() as connection:
        name = connection.scalar(select(_models.c.folder).where(_models.c.version == version))
    if name is None:
        raise NotFoundError(f"version: there is no model {version}; only the latest few are kept")
    return str(name)


def load(database: Database, version: int) -> Model:
    model: Model = shelf_of(database).load(name_of(database, version))
    return model


def register(connection: Connection, folder: str, facts: Facts) -> int:
    """Records a saved folder as the next version. Needs the write lock."""
    version = int(get_state(connection, "last_model", 0)) + 1
    set_state(connection, "last_model", version)
    row = {"folder": folder, "created_at": now(), "facts": facts.model_dump(mode="json")}
    connection.execute(insert(_models).values(version=version, **row))
    return version


def held_back_in_a_row(connection: Connection) -> int:
    """The versions made since the last that went live. Their numbers tell, though most are pruned."""
    known = versions(connection)
    promoted = (version.version for version in known if not version.held_back)
    return known[0].version - next(promoted, 0) if known else 0


def prune(connection: Connection, settings: Settings) -> None:
    """Keeps the live version and the newest, then those that were live before those held back.

    Needs the write lock. The others' folders are left to a sweep.
    """
    known = versions(connection)
    promoted = [version for version in known if not version.held_back]
    live = [version for version in known if version.active]
    keep = list(dict.fromkeys(version.version for version in (*live, *known[:1], *promoted, *known)))
    connection.execute(delete(_models).where(_models.c.version.not_in(keep[: settings.models_kept])))


def wanted(database: Database) -> Callable[[str], bool]:
    """The folders of the versions, and of the job under way."""
    with database.read() as connection:
        if not read_head(connection).events:  # Likely a mistaken setting: the folders are another database's.
            return lambda name: True
        leases = {job.lease for job in jobs.open_jobs(connection, "train") if job.status == "running"}
        return leases.union(connection.scalars(select(_models.c.folder))).__contains__


def sweep(database: Database) -> None:
    shelf_of(database).sweep(lambda: wanted(database))


def trim(database: Database) -> None:
    shelf_of(database).trim(lambda: wanted(database))
