"""A search that moves one parameter a rung at a time, for as long as that clearly helps."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from app.domain.errors import TrainingError
from app.engine.fitting import Params

_Params = TypeVar("_Params", bound=Params)


class Ladder(NamedTuple):
    #: Rising. A parameter that does not start on one of them stays as it is.
    rungs: Sequence[Any]
    #: The share by which a step up must improve the result. Above zero, each rung doubles the cost, and
    #: only steps up are tried.
    toll: float = 0.0


def climb(
    start: _Params, ladders: Mapping[str, Ladder], judge: Callable[[_Params], np.ndarray], deadline: float
) -> tuple[_Params, float]:
    """The best parameters found, and the seconds that one trial of them took.

    `judge` gives a mark for each of a fixed list of questions. A step is taken only if it gains more than
    the noise in those marks, so that a small site keeps the defaults. `start` is always tried.
    """

    def timed(params: _Params) -> tuple[np.ndarray, float]:
        began = time.monotonic()
        return judge(params), time.monotonic() - began

    best, tried, (marks, seconds) = start, {start}, timed(start)
    steps = [(name, way) for name, ladder in ladders.items() for way in ((1,) if ladder.toll else (1, -1))]
    waiting = list(steps)
    while waiting:
        name, way = step = waiting.pop(0)
        (rungs, toll), value = ladders[name], getattr(best, name)
        place = rungs.index(value) + way if value in rungs else -1
        if not 0 <= place < len(rungs) or time.monotonic() + seconds * (8 if toll else 2) > deadline:
            continue
        trial = best.model_copy(update={name: rungs[place]})
        if trial in tried:
            continue
        tried.add(trial)
        try:
            found, took = timed(trial)
        except TrainingError:
            continue
        if _clearly_better(found, marks, toll):
            best, marks, seconds = trial, found, took
            waiting = [step, *(other for other in steps if other != step)]
    return best, seconds


def _clearly_better(found: np.ndarray, marks: np.ndarray, toll: float) -> bool:
    gains = found - marks
    noise = 2 * gains.std() / np.sqrt(len(gains))  # With one standard error, every sixth idle step passes.
    return bool(gains.mean() > max(noise, max(toll, 0.002) * abs(marks.mean())))
