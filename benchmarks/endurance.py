"""Ten minutes of mixed load, a user with a million events, and how soon a write spreads."""

import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np
import psutil

from app.engine.arrays import events_from
from benchmarks.datasets import large
from benchmarks.harness import Bench, Row
from benchmarks.serving import one_event, race, top_ten
from benchmarks.sites import Running, Throughput, fill, meanwhile, nextpick, serving, wrk

MINUTES = 10


def run(bench: Bench) -> Iterator[Row]:
    events = large(bench.scale)
    n_users, n_items = int(events["user"].max()) + 1, int(events["item"].max()) + 1
    giant = events_from(n_users, events["item"][-1_000_000:], events["time"][-1_000_000:])
    plain = top_ten(n_users)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fill(folder, np.concatenate([events, giant]))
        nextpick(folder, "train", "--algorithm", "als")
        with serving(folder) as server:

            def as_giant() -> httpx.Response:
                server.client.post("/v1/events", json={"user_id": f"u{n_users}", "item_id": "i1"})
                return server.client.get(f"/v1/users/u{n_users}/recommendations")

            def beside_giant() -> Throughput:
                with meanwhile(as_giant, 10):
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
            yield from _mixed_load(server, n_users, n_items, round(MINUTES * min(1, bench.scale * 2)))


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


def _mixed_load(server: Running, n_users: int, n_items: int, minutes: int) -> Iterator[Row]:
    item = f'"/v1/items/i" .. r({n_items})'
    kinds = [
        *[top_ten(n_users)] * 6,
        top_ten(n_users, '"?category=c" .. r(20) .. "&details=true"'),
        f'"GET", {item} .. "/similar"',
        one_event(n_users, n_items),
        one_event(n_users, n_items),
    ] * 5 + [f""" "PATCH", {item}, nil, '{{"attributes": {{"stock": ' .. r(7) .. '}}}}' """]
    choices = ", ".join(f"function() return {kind} end" for kind in kinds)
    megabytes, rates = [], []
    for minute in range(minutes):
        if minute % 3 == 1:
            server.client.post("/v1/admin/retrain")
        rates.append(wrk(server, f"({{{choices}}})[1 + r({len(kinds)})]()", seconds=60).per_second)
        megabytes.append(sum(part.anonymous for part in psutil.Process(server.pid).memory_maps()) / 1e6)
    yield Row(f"Mixed load with retrains, {minutes} minutes", float(np.mean(rates)), unit="a second")
    for label, figures in (("first", megabytes[: minutes // 2]), ("second", megabytes[minutes // 2 :])):
        yield Row(f"The same, the process's highest own memory in the {label} half", max(figures), unit="MB")
