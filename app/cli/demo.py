"""A generated shop, served from a scratch folder."""

import os
import secrets
import signal
import tempfile
import threading
import time
from contextlib import chdir, closing, suppress
from http.client import HTTPConnection
from typing import Annotated

import typer

from app.cli import serve
from app.cli.terminal import open_database

_HOST = "127.0.0.1"
_FIRST_LISTS = 50


def demo(port: Annotated[int, typer.Option(min=1, max=65535)] = 8000) -> None:
    """Serve a generated shop, trained and ready to explore. It reads no settings, and keeps nothing."""
    serve.check_free(_HOST, port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))  # The terminal was closed.
    # Working in the scratch folder also puts the user's .env out of reach.
    with tempfile.TemporaryDirectory(prefix="nextpick-demo-") as folder, chdir(folder):
        api_key, admin_key = (f"demo_{role}_{secrets.token_hex(12)}" for role in ("api", "admin"))
        _only_settings(data_dir=folder, api_key=api_key, admin_key=admin_key, log_format="text")
        token = _prepare()
        threading.Thread(target=_announce, args=(port, token, api_key, admin_key), daemon=True).start()
        serve.serve(_HOST, port)


def _only_settings(**settings: str) -> None:
    for name in list(os.environ):
        if name.upper().startswith(("NEXTPICK_", "PROMETHEUS_")):
            del os.environ[name]
    os.environ.update({f"NEXTPICK_{name.upper()}": value for name, value in settings.items()})


def _prepare() -> str:
    """Gives the token of a dashboard session."""
    typer.echo("Generating a shop. The very first start takes longer, as it also compiles.", err=True)
    from app.demo.past import play
    from app.store import sessions
    from app.store.keys import ensure_keys
    from app.training.choice import adopt_setting

    with closing(open_database(create=True)) as database:
        adopt_setting(database)
        play(database, lambda step: typer.echo(step, err=True))
        keys = ensure_keys(database)
        with database.write() as connection:
            return sessions.start(connection, keys)


def _announce(port: int, token: str, api_key: str, admin_key: str) -> None:
    """Once the server answers. Its first lists give the overview a latency to show."""
    with closing(HTTPConnection(_HOST, port)) as connection:
        while connection.sock is None:
            time.sleep(0.05)
            with suppress(ConnectionRefusedError):
                connection.connect()
        for number in range(1, _FIRST_LISTS + 1):
            path = f"/v1/users/shopper-{number}/recommendations"
            connection.request("GET", path, headers={"Authorization": f"Bearer {api_key}"})
            connection.getresponse().read()
    origin = f"http://{_HOST}:{port}"
    typer.echo(f"""
The demo is ready. This link opens the dashboard, signed in:

  {origin}/dashboard/sign-in?token={token}

Or ask for a list:

  curl -H "Authorization: Bearer {api_key}" {origin}/v1/users/shopper-1/recommendations

The admin key is {admin_key}. Ctrl+C stops the demo and removes its data.
""")
