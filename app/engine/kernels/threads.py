"""Spreading a serial kernel over cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


def available_threads() -> int:
    """The cores that this process may use, under a container's quota too."""
    from joblib import cpu_count

    return int(cpu_count())


def serial_blas() -> AbstractContextManager[object]:
    """Keeps NumPy's BLAS to the calling thread. Its own threads spin, and crawl on a busy machine. Ours wait."""
    limits: AbstractContextManager[object] = _libraries().limit(limits=1)
    return limits


@cache
def _libraries() -> ThreadpoolController:
    """Finding them takes milliseconds, so it is done once."""
    return ThreadpoolController()


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "kernel")


def in_parallel(work: Callable[[_Task], _Result], tasks: Iterable[_Task], threads: int) -> list[_Result]:
    """Results in the order of the tasks. `work` must not call this again."""
    return list(map(work, tasks) if threads == 1 else _pool(threads).map(work, tasks))


def row_ranges(starts: np.ndarray, parts: int, row_cost: int = 1) -> list[tuple[int, int]]:
    """Up to `parts` ranges of a sparse matrix's rows, of about equal work: entries plus `row_cost` a row."""
    work = starts + row_cost * np.arange(len(starts))
    cuts = np.unique(np.searchsorted(work, np.linspace(0, work[-1], parts + 1)))
    return list(pairwise(cuts.tolist()))
