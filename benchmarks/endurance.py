"""Ten minutes of mixed load, a user with a million events, and how soon a write spreads."""

import random
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from app.engine.arrays import events_from
from benchmarks import calls
from benchmarks.datasets import large
from benchmarks.harness import Bench, Row
from benchmarks.load import Call, Throughput, drawn, meanwhile, race, wrk
from benchmarks.sites import Ids, Running, fill, nextpick, serving

MINUTES = 10


def run(bench: Bench) -> Iterator[Row]:
    events = large(bench.scale)
    ids = Ids.of(events)
    giant = events_from(ids.n_users, events["item"][-1_000_000:], events["time"][-1_000_000:])
    plain, giant_id = drawn(partial(calls.top_ten, ids)), ids.user(ids.n_users)
    post = Call("POST", "/v1/events", {"user_id": giant_id, "item_id": ids.item()})
    as_giant = cycle([post, Call("GET", f"/v1/users/{giant_id}/recommendations")])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fill(folder, np.concatenate([events, giant]))
        nextpick(folder, "train", "--algorithm", "als")
        with serving(folder) as server:

            def beside_giant() -> Throughput:
                with meanwhile(server, partial(next, as_giant), 20):
                    return wrk(server, plain)

            idle, beside = race(bench, lambda: wrk(server, plain), beside_giant)
            work = "Others' p99 while a user with a million events posts and asks 10 times a second"
            yield Row(work, beside.p99_ms, idle.p99_ms, "ms", "alone")
            with serving(folder, "--no-worker") as replica:
                yield Row(
                    "Longest of 200 waits for a write to show in a replica",
                    _spreading(server, replica),
                    unit="s",
                    at_most=0.25,
                )
            yield from _mixed_load(server, ids, round(MINUTES * min(1, bench.scale * 2)))


def _spreading(writer: Running, reader: Running) -> float:
    longest = 0.0
    for number in range(200):
        time.sleep(random.random() / 20)
        writer.client.post("/v1/events", json={"user_id": "probe", "item_id": f"new-{number}"})
        written = time.perf_counter()
        while reader.client.get(f"/v1/items/new-{number}/similar").status_code == 404:
            time.sleep(0.001)
        longest = max(longest, time.perf_counter() - written)
    return longest


def _mixed_load(server: Running, ids: Ids, minutes: int) -> Iterator[Row]:
    kinds = (calls.top_ten, calls.in_category, calls.similar_items, calls.one_event, calls.restock)
    mixed = drawn(lambda: random.choices(kinds, (30, 5, 5, 10, 1))[0](ids))
    megabytes, rates = [], []
    for minute in range(minutes):
        if minute % 3 == 1:
            server.client.post("/v1/admin/retrain")
        rates.append(wrk(server, mixed, seconds=60).per_second)
        megabytes.append(server.own_megabytes())
    yield Row(f"Mixed load with retrains, {minutes} minutes", float(np.mean(rates)), unit="a second")
    for label, figures in (("first", megabytes[: minutes // 2]), ("second", megabytes[minutes // 2 :])):
        work = f"The same, the process's highest own memory in the {label} half"
        yield Row(work, max(figures), unit="MB", at_most=250)
