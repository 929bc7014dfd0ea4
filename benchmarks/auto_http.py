"""The replay of online-retail once more, through `nextpick train` and a real server."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np

from app.engine.arrays import Events
from app.engine.dataset import Dataset
from app.engine.evaluation.splits import for_replay
from benchmarks.datasets import retail
from benchmarks.harness import Bench, Row
from benchmarks.sites import fill, nextpick, serving


def run(bench: Bench) -> Iterator[Row]:
    split = for_replay(Dataset.of(retail(bench.data)), events=20_000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fill(folder, split.train.log.events, listed=False)
        nextpick(folder, "train")
        with serving(folder) as server:
            marks = [
                _ask_then_post(server.client, group)
                for group in np.split(split.test, split.group_starts()[1:-1])
            ]
    yield Row("`auto` replay hit rate@10 over HTTP, online-retail", float(np.mean(marks)))


def _ask_then_post(client: httpx.Client, group: Events) -> float:
    user, items = f"u{group['user'][0]}", [f"i{item}" for item in group["item"]]
    shown = client.get(f"/v1/users/{user}/recommendations").raise_for_status().json()["items"]
    seconds = int(group["time"][0]) // 1_000_000
    events = [{"user_id": user, "item_id": item, "timestamp": seconds} for item in items]
    client.post("/v1/events", json=events).raise_for_status()
    return sum(entry["item_id"] in items for entry in shown) / min(10, len(items))
