"""The service over HTTP on Large, beside the stock service."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks import calls, stock
from benchmarks.datasets import large
from benchmarks.harness import Bench, Row
from benchmarks.load import Throughput, drawn, meanwhile, race, wrk
from benchmarks.sites import Running, fill, nextpick, serving, stock_serving

EVENTS_A_SECOND = 100


def run(bench: Bench) -> Iterator[Row]:
    events = large(bench.scale)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ids = fill(folder, events)
        stock.prepare(folder, events, ids, factors=64, stored=False)
        del events
        plain, in_category, posting = (
            drawn(partial(call, ids)) for call in (calls.top_ten, calls.in_category, calls.one_event)
        )
        nextpick(folder, "train", "--algorithm", "als", "--param", "factors=64")
        with serving(folder):  # Fills the cache of kernels.
            pass
        with stock_serving(folder) as peer:
            with serving(folder) as ours:
                yield Row("`serve` ready, with a catalog", ours.ready_seconds, unit="s", at_most=3)
                idle, theirs = race(bench, lambda: wrk(ours, plain), lambda: wrk(peer, plain))
                yield from _compared("Top-10 over HTTP, `als`", idle, theirs, 2, 1)
                yield Row("Memory of each API process", ours.own_megabytes(), unit="MB", at_most=250)
                yield Row(
                    "p99 during a retrain over p99 idle", _retraining(ours, plain) / idle.p99_ms, at_most=3
                )

            nextpick(folder, "train", "--algorithm", "auto", "--time-budget", "60")
            with serving(folder) as ours:

                def busy() -> Throughput:
                    with meanwhile(ours, partial(calls.one_event, ids), EVENTS_A_SECOND):
                        return wrk(ours, in_category)

                work = f"Top-10, `auto`, a category, {EVENTS_A_SECOND} events a second arriving"
                mixed, theirs = race(bench, busy, lambda: wrk(peer, plain))
                yield from _compared(work, mixed, theirs, 1, None)
                single, theirs = race(bench, lambda: wrk(ours, posting, 32), lambda: wrk(peer, posting, 32))
                yield from _compared("Single durable events", single, theirs, 3, None)


def _compared(
    work: str, ours: Throughput, peer: Throughput, target: float, p99_target: float | None
) -> Iterator[Row]:
    yield Row(work, ours.per_second, peer.per_second, "a second", "stock", at_least=target)
    yield Row("The same, p99", ours.p99_ms, peer.p99_ms, "ms", "stock", at_least=p99_target)


def _retraining(server: Running, lists: Sequence[bytes]) -> float:
    """The worst p99 of any four seconds while the worker trains and the model is swapped."""
    job = server.client.post("/v1/admin/retrain").headers["location"]
    worst, deadline = 0.0, time.monotonic() + 40
    while time.monotonic() < deadline and server.client.get(job).json()["status"] in ("queued", "running"):
        worst = max(worst, wrk(server, lists).p99_ms)
    server.client.post(f"{job}/cancel")
    return worst
