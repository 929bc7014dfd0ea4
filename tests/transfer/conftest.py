from datetime import UTC, datetime
from itertools import count

import pytest

from app.domain.fields import from_microseconds
from app.settings import Settings
from app.store import catalog, events
from app.transfer.columns import EVENTS, ITEMS
from app.transfer.event_rows import EventRows
from app.transfer.events import import_events
from app.transfer.item_rows import ItemRows
from app.transfer.items import import_items
from app.transfer.options import EventOptions, ItemOptions
from app.transfer.reading.formats import open_table
from app.transfer.report import ignore
from app.transfer.scratch import connect


class Files:
    """Saves content as a file, and reads it as an import would, with no database."""

    def __init__(self, folder):
        self.folder, self._numbers = folder, count()
        self.report, self.rejects = None, []

    def save(self, content):
        if not isinstance(content, str | bytes):
            return content
        path = self.folder / f"file [{next(self._numbers)}]*"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def events(self, content, fields="user_id, item_id", scale=None, **options):
        options, self.rejects = EventOptions(**options), []
        with (
            connect(self.folder) as duck,
            open_table(self.save(content), EVENTS, options, self.folder) as table,
        ):
            rows = EventRows(duck, table, options, Settings(_env_file=None, rating_scale=scale))
            self.report = rows.check(ignore, lambda names, rejects: self.rejects.extend(rejects))
            return duck.execute(f"SELECT {fields} FROM usable ORDER BY line").fetchall()

    def items(self, content, **options):
        options = ItemOptions(**options)
        with open_table(self.save(content), ITEMS, options, self.folder) as table:
            rows = ItemRows(table, options)
            self.columns = {column.name: column.reading for column in rows.survey(ignore)}
            blocks = list(rows.blocks())
        self.rejects = [reject for _, rejects, _ in blocks for reject in rejects]
        return [entry for entries, _, _ in blocks for entry in entries]

    @property
    def faults(self):
        return {line: cause for line, cause, _ in self.rejects}


class Store:
    """Imports into a database, and shows what it holds."""

    def __init__(self, database, files):
        self.database, self._files = database, files

    def import_events(self, content, progress=ignore, **options):
        return import_events(self.database, self._files.save(content), EventOptions(**options), progress)

    def import_items(self, content, **options):
        return import_items(self.database, self._files.save(content), ItemOptions(**options))

    def events(self, *fields):
        """By user, then in the order of arrival."""
        with self.database.read() as connection:
            rows = sorted(connection.execute(events.with_ids()), key=lambda row: (row.user_id, row.key))
        return [tuple(getattr(row, field) for field in fields) if fields else row[1:] for row in rows]

    def latest_time(self):
        return max(from_microseconds(time) for (time,) in self.events("timestamp")) - datetime.now(UTC)

    def items(self):
        with self.database.read() as connection:
            return {entry["item_id"]: entry for entry in catalog.page(connection, None, 100_000)[0]}


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.fixture
def store_of(files):
    return lambda database: Store(database, files)


@pytest.fixture
def store(database, store_of):
    return store_of(database)
