"""Every route and command, with every algorithm, on three sites that are unlike Large."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from app.engine.algorithms import ALGORITHMS
from app.engine.arrays import Events
from benchmarks import calls, stock
from benchmarks.datasets import large, movielens
from benchmarks.harness import Bench, Row
from benchmarks.load import Call, drawn, race, wrk
from benchmarks.sites import Ids, Running, fill, nextpick, serving, spread_over, stock_serving

#: The stock service has no such route.
_OURS_ALONE = ("With a boost", "With diversity")
_STOCK_PATHS = {
    b"recommendations?category": b"in-category?category",
    b"recommendations?explain": b"explained?",
}


@dataclass(frozen=True)
class Shape:
    name: str
    events: Events
    factors: int
    uuids: bool = False


def shapes(bench: Bench) -> Iterator[Shape]:
    yield Shape("Small", movielens(bench.data, ratings=True), 50)
    events = large(0.3 * bench.scale, ratings=True)
    wide, tall = spread_over(events, 300_000), events.copy()
    wide["user"] //= 20
    yield Shape("Wide", wide, 200, uuids=True)
    tall["user"][np.argsort(events["user"], kind="stable")] = np.arange(len(events)) // 3
    yield Shape("Tall", tall, 50, uuids=True)


def train(folder: Path, algorithm: str, factors: int) -> None:
    """Few iterations: more would change what a request costs only a little."""
    known = ALGORITHMS[algorithm]
    options = ["--algorithm", algorithm, "--time-budget", "20"]
    for flag, form in (("--param", known.ranking), ("--rating-param", known.rating)):
        for name, value in (("factors", factors), ("iterations", 3)):
            options += [flag, f"{name}={value}"] * (algorithm != "auto" and name in form.params.model_fields)
    nextpick(folder, "train", *options)


def run(bench: Bench) -> Iterator[Row]:
    for shape in shapes(bench):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            ids = fill(folder, shape.events, uuids=shape.uuids)
            stock.prepare(folder, shape.events, ids, shape.factors)
            lines = {
                work: drawn(partial(call, ids)) for work, call in (calls.SCORING | calls.STORING).items()
            }
            for algorithm in (name for name in ALGORITHMS if name != "als"):
                train(folder, algorithm, shape.factors)
                with serving(folder, "--no-worker") as ours:
                    for work in calls.SCORING:
                        rate = wrk(ours, lines[work], seconds=_seconds(work)).per_second
                        yield Row(f"{shape.name}, `{algorithm}`: {work}", rate, unit="a second")
            train(folder, "als", shape.factors)
            yield from _commands(bench, shape, folder, ids)
            with serving(folder) as ours, stock_serving(folder) as peer:
                yield Row(f"{shape.name}: `serve` until it is ready", ours.ready_seconds, unit="s")
                yield Row(f"{shape.name}: the process's own memory", ours.own_megabytes(), unit="MB")
                for work, chosen in lines.items():
                    yield _beside(bench, f"{shape.name}, `als`: {work}", chosen, ours, peer)
                yield _erasure(bench, shape, ids, ours, peer)


def _seconds(work: str) -> int:
    """Too few of the slowest calls end within a second to count them."""
    return 4 if work.endswith("any users") else 1


def _beside(bench: Bench, work: str, lines: Sequence[bytes], ours: Running, peer: Running) -> Row:
    sides = [partial(wrk, ours, lines, seconds=_seconds(work))]
    if not work.endswith(_OURS_ALONE):
        sides.append(partial(wrk, peer, for_stock(lines), seconds=_seconds(work)))
    rate, *other = (side.per_second for side in race(bench, *sides))
    return Row(work, rate, other[0] if other else None, "a second", "stock")


def for_stock(lines: Sequence[bytes]) -> Sequence[bytes]:
    for path, theirs in _STOCK_PATHS.items():
        lines = [line.replace(path, theirs) for line in lines]
    return lines


def _erasure(bench: Bench, shape: Shape, ids: Ids, ours: Running, peer: Running) -> Row:
    def erasing(server: Running) -> Iterator[None]:
        for first in range(0, ids.n_users, 20):
            for user in range(first, first + 20):
                Call("DELETE", f"/v1/users/{ids.user(user)}").send(server)
            yield

    mine, theirs = bench.race(partial(next, erasing(ours)), partial(next, erasing(peer)))
    return Row(f"{shape.name}: erasing a user", 1000 * mine / 20, 1000 * theirs / 20, "ms", "stock")


def _commands(bench: Bench, shape: Shape, folder: Path, ids: Ids) -> Iterator[Row]:
    for command in (["--help"], ["recommend", ids.user()], ["similar", ids.item()]):
        (seconds,) = bench.race(partial(nextpick, folder, *command))
        yield Row(f"{shape.name}: `nextpick {command[0]}`", seconds, unit="s")
