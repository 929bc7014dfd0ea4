"""What a release stored opens, whole, in every later one. If this fails, write a migration."""

import json
import logging
import shutil
from contextlib import closing

import pytest
from sqlalchemy import MetaData, create_engine, delete, insert, select

from app.settings import Settings
from app.store import snapshots
from app.store.database import Database
from tests.formats.freeze import RELEASES, answers, contents


def copy_tables(file, settings):
    """Into PostgreSQL, at the revision that the file has."""
    tables, source = MetaData(), create_engine(f"sqlite:///{file}")
    with closing(Database(settings)) as database, source.connect() as old:
        tables.reflect(old)
        database.upgrade(old.scalar(select(revisions := tables.tables["alembic_version"])))
        with database.write() as new:
            for table in set(tables.tables.values()) - {revisions}:
                new.execute(delete(table))
                new.execute(insert(table), old.execute(select(table)).mappings().all())
    source.dispose()
    file.unlink()


def within(found, expected):
    """`found`, less the fields that later releases have added."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {name: within(found[name], expected[name]) for name in found.keys() & expected.keys()}
    if isinstance(found, list) and len(found) == len(expected):
        return list(map(within, found, expected))
    return found


@pytest.mark.parametrize("release", sorted(path.name for path in RELEASES.iterdir()))
def test_a_released_site_keeps_its_contents_and_its_answers(release, site, database_url, start_api, caplog):
    expected = json.loads((RELEASES / release / "expected.json").read_text())
    shutil.unpack_archive(RELEASES / release / "data.tar.xz", site.data_dir, filter="data")
    if database_url:
        copy_tables(site.data_dir / "nextpick.db", Settings(_env_file=None, **site.settings))
    api = start_api()

    assert within(contents(api), expected["contents"]) == expected["contents"]
    assert not snapshots.is_lost(api.database)
    for model, questions in expected["answers"].items():
        found = answers(api, model)
        for question, numbers in questions.items():
            assert found[question] == pytest.approx(numbers, rel=0.01, abs=0.002), (model, question)
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]

    assert api.act("é/007", "tool-2", type="purchase", event_id="o1")["duplicates"] == 1
    assert api.train(algorithm="als")["model"] == len(expected["answers"]) + 1
