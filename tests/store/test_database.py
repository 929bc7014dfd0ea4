import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.domain.errors import InvalidError
from app.domain.events import Event
from app.serving.mirror import Mirror
from app.store import events, tables


def test_the_migrations_make_the_tables(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_processes_that_start_together_migrate_once(site):
    (site.folder / "events.csv").write_text("user,item,date\nann,mug,2024-01-31\n")
    with ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(lambda _: site.json("import", "events", "events.csv"), range(3)))
    assert sorted(report["stored"] for report in reports) == [0, 0, 1]


def test_a_database_of_a_later_release_is_left_alone(database, open_database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InvalidError, match="newer Nextpick"):
        open_database()


def test_a_slow_writer_is_not_skipped_by_the_feed(database):
    """The writer that began first tries to commit last, while a follower reads in between."""
    mirror = Mirror(database, warm=False)

    def write_second():
        with database.write() as connection:
            events.append(connection, [Event(user_id="u", item_id="second")])

    with database.write() as connection:
        events.append(connection, [Event(user_id="u", item_id="first")])
        (rival := threading.Thread(target=write_second)).start()
        rival.join(0.3)
        mirror.catch_up()
    rival.join()
    mirror.catch_up()
    assert [mirror.site.items[item] for item in mirror.site.activity.history(0).items] == ["first", "second"]
