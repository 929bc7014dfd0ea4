import os
from contextlib import ExitStack

import pytest
from hypothesis import settings as hypothesis_settings

from app.api.application import create_app
from app.dashboard import PAGES
from app.serving.service import Service
from app.settings import Settings
from app.store.database import Database
from tests.support.api import Api
from tests.support.postgres import Postgres, find_programs
from tests.support.server import Site
from tests.support.shop import two_groups

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("NEXTPICK_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres():
    if (programs := find_programs()) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's initdb is not installed")
    server = Postgres(programs)
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """A test that uses this runs on both. For one only, parametrize it with `indirect=True`."""
    return None if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture
def site(tmp_path, database_url):
    """An installation in which to run commands and servers."""
    installation = Site(tmp_path, database_url)
    yield installation
    installation.close()


@pytest.fixture
def open_database(site):
    """Opens the site's database, with any settings changed."""
    with ExitStack() as stack:

        def opened(**settings):
            database = Database.open(Settings(_env_file=None, **site.settings | settings))
            stack.callback(database.close)
            return database

        yield opened


@pytest.fixture
def database(open_database):
    return open_database()


@pytest.fixture
def server(site):
    """A real `nextpick serve`."""
    return site.serve()


@pytest.fixture
def start_api(open_database):
    """Starts the application in this process. Two of them are replicas."""
    with ExitStack() as stack:

        def started(**settings):
            service = Service(open_database(**settings))
            return stack.enter_context(Api(create_app(service, PAGES), service))

        yield started


@pytest.fixture
def api(start_api):
    return start_api()


@pytest.fixture
def shop(api):
    """The application with the two groups' events and a model."""
    api.events(*two_groups())
    api.train()
    return api
