"""The shape of an algorithm: fitting is a function from data and typed parameters to an immutable model."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from app.engine.dataset import Dataset
from app.engine.model import RankingModel, RatingModel

_Fitted = TypeVar("_Fitted", RankingModel, RatingModel)


class Params(BaseModel):
    """Every field has a default, bounds and a description."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True)
class Run:
    """The surroundings of one fit."""

    threads: int = 1
    #: On the clock of `time.monotonic`. Only a search over parameters heeds it.
    deadline: float = math.inf
    #: The same form of the live model, if any, to start from.
    previous: RankingModel | RatingModel | None = None
    on_progress: Callable[[float], None] = lambda done: None
    #: The loss after each iteration.
    losses: list[float] = field(default_factory=list)

    def report(self, done: float, loss: float | None = None) -> None:
        """`done` runs from 0 to 1."""
        if loss is not None:
            self.losses.append(float(loss))
        self.on_progress(done)

    def part(self, start: float, end: float) -> "Run":
        """For a fit that makes up this stretch of the whole. It keeps its own losses."""
        return replace(
            self, on_progress=lambda done: self.on_progress(start + done * (end - start)), losses=[]
        )

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


@dataclass(frozen=True)
class Form(Generic[_Fitted]):
    """One way of answering one question. `fit` raises `TrainingError` where it can give no sound model."""

    params: type[Params]
    fit: Callable[[Dataset, Any, Run], _Fitted]
    #: Chooses the parameters that the caller left unset, by trials on the data; `fit` then gets the result.
    tune: Callable[[Dataset, Any, Run], Params] | None = None


@dataclass(frozen=True)
class Algorithm:
    summary: str
    ranking: Form[RankingModel]
    rating: Form[RatingModel]
