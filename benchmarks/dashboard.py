"""How long the dashboard's pages take on the generated set, and how long the demo takes to start."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from app.engine.arrays import HOUR
from app.settings import Settings
from app.store import results
from app.store.database import Database, now
from benchmarks.datasets import large
from benchmarks.harness import Bench, Row
from benchmarks.sites import fill, nextpick, serving


def run(bench: Bench) -> Iterator[Row]:
    yield Row("`nextpick demo`, until it prints its link", bench.medians(_demo)[0], unit="s", at_most=20)
    events = large(bench.scale)
    busiest = np.bincount(events["user"]).argmax()
    items, counts = np.unique(events["item"], return_counts=True)
    pages = {
        "Overview": "",
        "Overview, 12 months": "?period=year",
        "Data health": "/health",
        "Models": "/models",
        "One model": "/models/1",
        "A search that finds nothing": "/explore?q=nothing",
        "The busiest user, with the rarest item explained": f"/user?id=u{busiest}&item=i{items[counts.argmin()]}",
        "An item": "/item?id=i7",
        "Playground, 20 clicks": "/playground?" + "&".join(f"item=i{item}" for item in range(20)),
        "Results, 90 days of hourly models": "/results?days=90",
    }
    with tempfile.TemporaryDirectory() as name:
        fill(folder := Path(name), events)
        _fill_results(folder)
        nextpick(folder, "train", "--algorithm", "auto", "--time-budget", "10")
        with serving(folder) as server:
            for title, path in pages.items():
                answers = [server.client.get(f"/dashboard{path}") for _ in range(1 + bench.repeats)]
                slowest = max(answer.raise_for_status().elapsed.total_seconds() for answer in answers)
                yield Row(f"Dashboard, slowest load with the first: {title}", slowest, unit="s", at_most=0.5)


def _fill_results(folder: Path) -> None:
    settings = Settings(_env_file=None, data_dir=folder, database_url=None)
    with closing(Database.open(settings)) as database, database.write() as connection:
        for version, moment in enumerate(range(now() - 90 * 24 * HOUR, now(), HOUR), 1):
            results.count_lists(connection, moment, {version: 1000})
            results.credit(connection, [(kind, moment, f"m{version}-0") for kind in (0, 1)])


def _demo() -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        command = [sys.executable, "-m", "app", "demo", "--port", str(probe.getsockname()[1])]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            if not any("token=" in line for line in process.stdout or ()):
                raise RuntimeError("The demo ended without a link. Run `nextpick demo` to see why.")
            return time.perf_counter() - started
        finally:
            process.terminate()
