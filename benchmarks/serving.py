"""The service over HTTP on Large, beside the stock service."""

import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import httpx
import psutil

from app.engine.dataset import Dataset
from benchmarks import stock
from benchmarks.datasets import large
from benchmarks.harness import Bench, Row
from benchmarks.sites import (
    CATEGORIES,
    Running,
    Throughput,
    fill,
    meanwhile,
    nextpick,
    serving,
    stock_serving,
    wrk,
)

EVENTS_A_SECOND = 100


def top_ten(n_users: int, query: str = '""') -> str:
    return f'"GET", "/v1/users/u" .. r({n_users}) .. "/recommendations" .. {query}'


def one_event(n_users: int, n_items: int) -> str:
    body = f"""'{{"user_id": "u' .. r({n_users}) .. '", "item_id": "i' .. r({n_items}) .. '"}}'"""
    return f'"POST", "/v1/events", nil, {body}'


def race(bench: Bench, *sides: Callable[[], Throughput]) -> list[Throughput]:
    rounds = [[side() for side in sides] for _ in range(1 + bench.repeats)][1:]
    return [
        Throughput(median(run.per_second for run in runs), median(run.p99_ms for run in runs))
        for runs in zip(*rounds, strict=True)
    ]


def compared(
    work: str, ours: Throughput, peer: Throughput, target: float, p99_target: float | None
) -> Iterator[Row]:
    yield Row(work, ours.per_second, peer.per_second, "a second", "stock", at_least=target)
    yield Row("The same, p99", ours.p99_ms, peer.p99_ms, "ms", "stock", at_least=p99_target)


def run(bench: Bench) -> Iterator[Row]:
    events = large(bench.scale)
    data = Dataset.of(events)
    n_users, n_items = data.n_users, data.n_items
    plain, posting = top_ten(n_users), one_event(n_users, n_items)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fill(folder, events)
        stock.prepare(folder, data)
        del events, data
        nextpick(folder, "train", "--algorithm", "als", "--param", "factors=64")
        with serving(folder):  # Fills the cache of kernels.
            pass
        with stock_serving(folder) as peer:
            with serving(folder) as ours:
                yield Row("`serve` ready, with a catalog", ours.ready_seconds, unit="s", at_most=3)
                idle, theirs = race(bench, lambda: wrk(ours, plain), lambda: wrk(peer, plain))
                yield from compared("Top-10 over HTTP, `als`", idle, theirs, 2, 1)
                yield Row("Memory of each API process", _own_megabytes(ours), unit="MB", at_most=250)
                yield Row(
                    "p99 during a retrain over p99 idle", _retraining(ours, plain) / idle.p99_ms, at_most=3
                )

            nextpick(folder, "train", "--algorithm", "auto", "--time-budget", "60")
            with serving(folder) as ours:

                def post() -> httpx.Response:
                    event = {
                        "user_id": f"u{random.randrange(n_users)}",
                        "item_id": f"i{random.randrange(n_items)}",
                    }
                    return ours.client.post("/v1/events", json=event)

                def busy() -> Throughput:
                    with meanwhile(post, EVENTS_A_SECOND):
                        return wrk(ours, top_ten(n_users, f'"?category=c" .. r({CATEGORIES})'))

                work = f"Top-10, `auto`, a category, {EVENTS_A_SECOND} events a second arriving"
                mixed, theirs = race(bench, busy, lambda: wrk(peer, plain))
                yield from compared(work, mixed, theirs, 1, None)
                single, theirs = race(bench, lambda: wrk(ours, posting, 32), lambda: wrk(peer, posting, 32))
                yield from compared("Single durable events", single, theirs, 3, None)


def _own_megabytes(server: Running) -> float:
    """What the process shares with no other: all but its mapped files."""
    return sum(part.anonymous for part in psutil.Process(server.pid).memory_maps()) / 1e6


def _retraining(server: Running, request: str) -> float:
    """The worst p99 of any four seconds while the worker trains and the model is swapped."""
    job = server.client.post("/v1/admin/retrain").headers["location"]
    worst, deadline = 0.0, time.monotonic() + 40
    while time.monotonic() < deadline and server.client.get(job).json()["status"] in ("queued", "running"):
        worst = max(worst, wrk(server, request).p99_ms)
    server.client.post(f"{job}/cancel")
    return worst
