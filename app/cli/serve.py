"""The commands that keep running."""

import gc
import logging
import os
import signal
import socket
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.terminal import open_database
from app.domain.errors import InvalidError

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from app.store.database import Database

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 20


def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on; 0.0.0.0 for all.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N")] = 8000,
    workers: Annotated[int, typer.Option(min=1, metavar="N", help="The number of API processes.")] = 1,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="Leave training to `nextpick worker`.")
    ] = False,
) -> None:
    """Serve the API and the dashboard, with the worker. The database is migrated first."""
    gc.disable()  # Importing makes no garbage, but looking for it would take a tenth of the start.
    with ExitStack() as stack:
        if workers > 1:  # Before prometheus_client is imported.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="nextpick-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        import uvicorn

        from app.store.keys import ensure_keys, key_file
        from app.training import worker as background

        check_free(host, port)
        database = _start()
        if generated := ensure_keys(database).generated:
            keys, path = " and ".join(generated).replace("api", "API"), key_file(database.settings)
            place = path if path.exists() else f"{path.name} of the first server that used this database"
            log.info("The generated %s key%s in %s", keys, "s are" if len(generated) > 1 else " is", place)
        if not no_worker:
            stack.enter_context(background.running(database))
        log.info("Starting on http://%s:%s, with /dashboard, and the API's description at /docs", host, port)
        # uvicorn raises the signal again once it has drained; leave by way of `stack` then.
        signal.signal(signal.SIGTERM, _exit)
        signal.signal(signal.SIGINT, _exit)
        if workers > 1:
            gc.enable()
        uvicorn.run(
            f"{__name__}:application",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
            timeout_keep_alive=75,  # Longer than the usual proxy's, so that it is the proxy that hangs up.
        )


def application() -> "ASGIApp":
    """What each API process runs."""
    from threadpoolctl import threadpool_limits

    from app import logs
    from app.api.application import create_app
    from app.dashboard import PAGES
    from app.loops import when_orphaned
    from app.serving.service import Service
    from app.settings import load_settings
    from app.store.database import Database

    settings = load_settings()
    logs.configure(settings)
    when_orphaned(lambda: signal.raise_signal(signal.SIGTERM))
    app = create_app(Service(Database(settings)), PAGES)
    threadpool_limits(1)  # A request is too small to share among threads.
    gc.freeze()  # Or each full collection would walk all imported modules while requests wait.
    gc.enable()
    log.info("Ready")
    return app


def worker(
    heartbeat: Annotated[
        Path | None, typer.Option(help="A file to touch whenever the schedule was read.")
    ] = None,
) -> None:
    """Run the schedule and the training jobs, without the API."""
    from app.training import worker as background

    signal.signal(signal.SIGTERM, _exit)
    signal.signal(signal.SIGINT, _exit)
    with background.running(_start(), heartbeat):
        log.info("The worker is running")
        threading.Event().wait()


def _start() -> "Database":
    from app import logs
    from app.training.choice import adopt_setting

    database = open_database(create=True)
    logs.configure(database.settings)
    adopt_setting(database)
    return database


def check_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InvalidError(
            f"Can't listen on {host}:{port}: {error.strerror}. See --host and --port."
        ) from None


def _exit(*_: object) -> None:
    raise SystemExit(0)
