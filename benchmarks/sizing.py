"""One machine from a CSV file to answers, on SQLite: each stage's time and memory. `--scale 10` is 100 million."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from resource import RUSAGE_CHILDREN
from tempfile import TemporaryDirectory

from app.store import jobs, rewrites, snapshots
from app.training import upkeep
from benchmarks import calls
from benchmarks.harness import Bench, Row, in_child, peak_gigabytes
from benchmarks.load import drawn, wrk
from benchmarks.sites import Ids, nextpick, open_database, serving


def run(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (n_events, n_users), _ = in_child(write_file, folder, bench.scale)
        yield Row("Events", n_events)
        for stage in STAGES:
            yield from measured(stage, folder)
        yield from served(folder, n_users)


def write_file(folder: Path, scale: float) -> tuple[int, int]:
    import duckdb

    from benchmarks.datasets import large

    events = large(scale)
    with duckdb.connect() as duck:
        duck.register("events", {field: events[field].copy() for field in ("user", "item", "time")})
        columns = "'u' || user AS user_id, 'i' || item AS item_id, time // 1000000 AS timestamp"
        duck.table("events").select(columns).write_csv(str(folder / "events.csv"))
    return len(events), int(events["user"].max()) + 1


def _import(folder: Path) -> None:
    nextpick(folder, "import", "events", "events.csv")


def _load(folder: Path) -> None:
    with closing(open_database(folder)) as database:
        snapshots.save(database, *snapshots.current(database))


def _train(folder: Path) -> None:
    assert json.loads(nextpick(folder, "train", "--algorithm", "als", "--json"))["promoted"]


def _erase(folder: Path) -> None:
    with closing(open_database(folder)) as database:
        with database.write() as connection:
            rewrites.erase(connection, "u0")
            jobs.enqueue(connection, "upkeep", "schedule", {})
            claim = jobs.claim(connection, "upkeep")
        assert claim
        upkeep.run(database, claim, lambda done: None)


STAGES: dict[str, Callable[[Path], None]] = {
    "Import": _import,
    "Load from SQL into a snapshot": _load,
    "Train `als`: trial, gate and final fit": _train,
    "Erase a user: a new snapshot": _erase,
}


def measured(stage: str, folder: Path) -> Iterator[Row]:
    (wall, cpu, childs_peak), peak = in_child(_timed, stage, folder)
    yield Row(f"{stage}: time", wall, unit="s")
    yield Row("The same, CPU", cpu, unit="s")
    yield Row("The same, peak memory", max(peak, childs_peak), unit="GB")


def _timed(stage: str, folder: Path) -> tuple[float, float, float]:
    started, before = time.perf_counter(), sum(os.times()[:4])
    STAGES[stage](folder)
    return time.perf_counter() - started, sum(os.times()[:4]) - before, peak_gigabytes(RUSAGE_CHILDREN)


def served(folder: Path, n_users: int) -> Iterator[Row]:
    lists = drawn(partial(calls.top_ten, Ids(n_users, 0)))
    with serving(folder, "--no-worker") as server:
        yield Row("`serve` ready: time", server.ready_seconds, unit="s")
        yield Row("The same, CPU", server.cpu_seconds(), unit="s")
        wrk(server, lists)
        load = wrk(server, lists, seconds=10)
        yield Row("Top-10 over HTTP", load.per_second, unit="a second")
        yield Row("The same, CPU a request", load.cpu_microseconds, unit="µs")
        yield Row("API process: its own memory", server.own_megabytes() / 1000, unit="GB")
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        yield Row(
            "The same, peak with mapped files",
            int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9,
            unit="GB",
        )
    for name in ("events.csv", "nextpick.db", "snapshots", "models"):
        files = [folder / name, *(folder / name).rglob("*.npy")]
        yield Row(f"On disk: {name}", sum(file.stat().st_size for file in files) / 1e9, unit="GB")
