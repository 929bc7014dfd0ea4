"""Real servers on loopback, and wrk against them."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np

from app.domain.items import Item
from app.engine.arrays import NO_TIME, Events
from app.settings import Settings
from app.store import catalog, events, tables
from app.store.database import Database
from app.store.names import ensure_keys

KEY = "benchmark"
CATEGORIES = 20
_BATCH = 200_000


def fill(folder: Path, rows: Events, n_items: int = 0, listed: bool = True) -> None:
    """Stores events with the ids `u0`, `i0` and so on, and a catalog with categories, prices and stock."""
    database = Database.open(Settings(_env_file=None, data_dir=folder, database_url=None))
    n_items = max(n_items, int(rows["item"].max()) + 1)
    with database.write() as connection:
        ensure_keys(connection, tables.users, (f"u{user}" for user in range(int(rows["user"].max()) + 1)))
        ensure_keys(connection, tables.items, (f"i{item}" for item in range(n_items)))
        for batch in np.array_split(rows[np.argsort(rows["user"], kind="stable")], len(rows) // _BATCH + 1):
            events.append_rows(
                connection,
                [
                    (
                        user,
                        item,
                        kind,
                        None if at == NO_TIME else at,
                        None if rating != rating else rating,
                        1,
                        None,
                        None,
                    )
                    for at, user, item, kind, rating, _ in batch.tolist()
                ],
            )
        if listed:
            catalog.put(connection, [_item(item) for item in range(n_items)])
    database.close()


def _item(number: int) -> Item:
    mixed = number * 2654435761 % 2**32
    attributes = {"price": mixed % 100, "stock": mixed % 7, "brand": f"b{mixed % 301}"}
    title, categories = f"Thing {mixed % 997} of kind {mixed % 89}", [f"c{mixed // 7 % CATEGORIES}"]
    return Item(item_id=f"i{number}", title=title, categories=categories, attributes=attributes)


def environment(folder: Path) -> dict[str, str]:
    outside = {name: value for name, value in os.environ.items() if not name.startswith("NEXTPICK_")}
    own = {"DATA_DIR": str(folder), "ADMIN_KEY": KEY, "SCHEDULE": "off"}
    return (
        outside | {f"NEXTPICK_{name}": value for name, value in own.items()} | {"STOCK_FOLDER": str(folder)}
    )


def nextpick(folder: Path, *arguments: str) -> str:
    command = [sys.executable, "-m", "app", *arguments]
    return subprocess.run(
        command, env=environment(folder), cwd=folder, capture_output=True, text=True, check=True
    ).stdout


@dataclass(frozen=True)
class Running:
    client: httpx.Client
    pid: int
    ready_seconds: float


@contextmanager
def _running(folder: Path, arguments: Sequence[str], cwd: Path | None) -> Iterator[Running]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    headers = {"Authorization": f"Bearer {KEY}"}
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False)
    command, started = [sys.executable, "-m", *arguments, "--port", str(port)], time.perf_counter()
    with (
        client,
        subprocess.Popen(command, env=environment(folder), cwd=cwd, stderr=subprocess.DEVNULL) as process,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/health/ready").raise_for_status()
                    break
                time.sleep(0.02)
            yield Running(client, process.pid, time.perf_counter() - started)
        finally:
            process.terminate()


@contextmanager
def serving(folder: Path, *options: str) -> Iterator[Running]:
    with _running(folder, ["app", "serve", *options], folder) as running:
        yield running


@contextmanager
def stock_serving(folder: Path) -> Iterator[Running]:
    options = ["--factory", "--no-access-log", "--no-server-header", "--no-proxy-headers"]
    with _running(folder, ["uvicorn", "benchmarks.stock:application", *options], None) as running:
        yield running


@dataclass(frozen=True)
class Throughput:
    per_second: float
    p99_ms: float


def wrk(server: Running, request: str, connections: int = 16, seconds: int = 4) -> Throughput:
    """`request` is a Lua expression for the method, path, headers and body, in which `r(n)` is random."""
    script = f"""
        wrk.headers["Authorization"] = "Bearer {KEY}"
        wrk.headers["Content-Type"] = "application/json"
        math.randomseed({time.time_ns() % 2**31})
        function r(n) return math.random(0, n - 1) end
        function request() return wrk.format({request}) end
        function done(summary, latency)
            local failed = summary.errors.status + summary.errors.timeout + summary.errors.read
            print("result", summary.requests * 1e6 / summary.duration, latency:percentile(99) / 1e3, failed)
        end"""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(script)
        file.flush()
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", file.name]
        output = subprocess.check_output(["wrk", *options, str(server.client.base_url)], text=True)
    per_second, p99_ms, failed = map(float, re.findall(r"^result\s+(\S+)\s+(\S+)\s+(\S+)", output, re.M)[0])
    if failed:
        raise RuntimeError(f"{failed:.0f} requests failed:\n{output}")
    return Throughput(per_second, p99_ms)


@contextmanager
def meanwhile(send: Callable[[], httpx.Response], per_second: float) -> Iterator[None]:
    """Background requests at a steady rate."""
    stopped = threading.Event()

    def repeat() -> None:
        due = time.monotonic()
        while not stopped.wait(max(0, due - time.monotonic())):
            send().raise_for_status()
            due += 1 / per_second

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(repeat)
        try:
            yield
        finally:
            stopped.set()
        sending.result()
