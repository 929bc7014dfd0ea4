"""Measuring, and the rows of the table."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

_Result = TypeVar("_Result")

HEADER = "| Work | Ours | Peer | Ratio | Target |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Bench:
    """What the command line asked for."""

    #: The folder of the public data sets.
    data: Path
    #: The size of the generated set; 1 is Large.
    scale: float = 1.0
    threads: int = 1
    repeats: int = 3

    def race(
        self, *sides: Callable[[], object], clock: Callable[[], float] = time.perf_counter
    ) -> list[float]:
        """The median seconds of each side."""
        return self.medians(*(_timed(side, clock) for side in sides))

    def medians(self, *sides: Callable[[], float]) -> list[float]:
        """For sides that measure themselves."""
        return list(map(median, self.runs(*sides)))

    def runs(self, *sides: Callable[[], _Result]) -> list[tuple[_Result, ...]]:
        """Each side's results. They take turns, after a warm-up that absorbs compiling."""
        rounds = [[side() for side in sides] for _ in range(1 + self.repeats)]
        return list(zip(*rounds[1:], strict=True))


def _timed(work: Callable[[], object], clock: Callable[[], float]) -> Callable[[], float]:
    def seconds() -> float:
        started = clock()
        work()
        return clock() - started

    return seconds


def in_child(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result of a module-level function in a fresh process, and that process's peak memory in GB."""
    # A spawned child would inherit this process's peak; one from the fork server does not.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def _with_peak(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    return work(*arguments), peak_gigabytes(resource.RUSAGE_SELF)


def peak_gigabytes(who: int) -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(who).ru_maxrss * unit / 1e9


@dataclass(frozen=True)
class Row:
    """One figure. The bounds apply to the ratio where there is a peer, and otherwise to `ours`."""

    work: str
    ours: float
    peer: float | None = None
    unit: str = ""
    peer_name: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratio(self) -> float | None:
        """Ours over the peer's; for a time (`s`, `ms`, `µs`), how many times faster we are."""
        if self.peer is None:
            return None
        above, below = (self.peer, self.ours) if self.unit in ("s", "ms", "µs") else (self.ours, self.peer)
        return above / below if below else float("inf")

    @property
    def met(self) -> bool | None:
        figure = self.ours if self.ratio is None else self.ratio
        checks = [figure >= self.at_least] if self.at_least is not None else []
        checks += [figure <= self.at_most] if self.at_most is not None else []
        return all(checks) if checks else None

    def __str__(self) -> str:
        unit = "×" if self.peer is not None else f" {self.unit}".rstrip()
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        target = ", ".join(f"{sign} {bound:g}{unit}" for sign, bound in bounds if bound is not None)
        cells = (
            self.work,
            self._figure(self.ours),
            "" if self.peer is None else f"{self.peer_name} {self._figure(self.peer)}".strip(),
            "" if self.ratio is None else f"{self.ratio:.3g}×",
            target + {True: ": met", False: ": **missed**", None: ""}[self.met],
        )
        return f"| {' | '.join(cells)} |"

    def _figure(self, value: float) -> str:
        return f"{value:{',.0f' if abs(value) >= 1000 else '.4g'}} {self.unit}".strip()
