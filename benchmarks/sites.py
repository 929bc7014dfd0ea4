"""Generated sites, and real servers for them on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from random import randrange
from typing import Any
from uuid import NAMESPACE_OID, uuid5

import httpx
import numpy as np
import psutil

from app.domain.items import Item
from app.engine.arrays import NO_TIME, Events
from app.settings import Settings
from app.store import catalog, events, tables
from app.store.database import Database
from app.store.names import ensure_keys

KEY = "benchmark"
CATEGORIES = 20
_BATCH = 200_000


@dataclass(frozen=True)
class Ids:
    """The ids of a site's users and items: `u0` and `i0` and so on, or UUIDs."""

    n_users: int
    n_items: int
    uuids: bool = False

    @staticmethod
    def of(rows: Events, uuids: bool = False) -> "Ids":
        return Ids(int(rows["user"].max()) + 1, int(rows["item"].max()) + 1, uuids)

    def user(self, index: int | None = None) -> str:
        """A random one, unless an index is given."""
        return self._id("u", randrange(self.n_users) if index is None else index)

    def item(self, index: int | None = None) -> str:
        return self._id("i", randrange(self.n_items) if index is None else index)

    def _id(self, kind: str, index: int) -> str:
        return str(uuid5(NAMESPACE_OID, f"{kind}{index}")) if self.uuids else f"{kind}{index}"


def fill(folder: Path, rows: Events, n_items: int = 0, listed: bool = True, uuids: bool = False) -> Ids:
    """Stores events, and a catalog with categories, prices and stock."""
    ids = Ids.of(rows, uuids)
    ids = replace(ids, n_items=max(n_items, ids.n_items))
    with closing(open_database(folder)) as database, database.write() as connection:
        ensure_keys(connection, tables.users, map(ids.user, range(ids.n_users)))
        ensure_keys(connection, tables.items, map(ids.item, range(ids.n_items)))
        for batch in np.array_split(rows[np.argsort(rows["user"], kind="stable")], len(rows) // _BATCH + 1):
            keys = [batch[name] for name in ("user", "item", "type")]
            times = np.ma.masked_equal(batch["time"], NO_TIME)
            columns = [*keys, times, np.ma.masked_invalid(batch["rating"]), batch["quantity"]]
            nothing = [None] * len(batch)
            events.append_columns(connection, [*(column.tolist() for column in columns), nothing, nothing])
        if listed:
            catalog.put(connection, [Item(**entry(ids, item)) for item in range(ids.n_items)])
    return ids


def spread_over(rows: Events, n_items: int) -> Events:
    """Splits each item into variants of falling popularity, so that the same events cover a larger catalog."""
    base, chance = int(rows["item"].max()) + 1, np.random.default_rng(0)
    variants = (chance.random(len(rows)) ** 3 * (n_items // base + 1)).astype(np.int32)
    spread = rows.copy()
    spread["item"] = (rows["item"] + base * variants) % n_items
    return spread


def open_database(folder: Path) -> Database:
    return Database.open(Settings(_env_file=None, data_dir=folder, database_url=None))


def entry(ids: Ids, item: int) -> dict[str, Any]:
    mixed = item * 2654435761 % 2**32
    return {
        "item_id": ids.item(item),
        "title": f"Thing {mixed % 997} of kind {mixed % 89}",
        "categories": [f"c{mixed // 7 % CATEGORIES}"],
        "attributes": {"price": mixed % 100, "stock": mixed % 7, "brand": f"b{mixed % 301}"},
    }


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
    process: psutil.Process
    ready_seconds: float

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def own_megabytes(self) -> float:
        """What the process shares with no other: all but its mapped files."""
        return sum(part.anonymous for part in self.process.memory_maps()) / 1e6

    def wait_until_idle(self) -> None:
        """Requests that a load left waiting must not run into the next."""
        while self.process.cpu_percent(0.1) > 60:
            pass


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
            yield Running(client, psutil.Process(process.pid), time.perf_counter() - started)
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
