"""Events over time, by type, counted from the histories in memory."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np

from app.dashboard.charts import Series
from app.domain.fields import from_microseconds
from app.engine.activity import Activity
from app.engine.arrays import DAY, HOUR, NO_TIME

Period = Literal["day", "month", "year"]
_TYPES_SHOWN = 6


class Span(NamedTuple):
    name: str
    unit: str
    step: int
    steps: int
    label: str


SPANS: dict[Period, Span] = {
    "day": Span("24 hours", "hour", HOUR, 24, "{0:%H}:00"),
    "month": Span("30 days", "day", DAY, 30, "{0:%b} {0.day}"),
    "year": Span("12 months", "week", 7 * DAY, 52, "{0:%b} {0.day}"),
}


@dataclass(frozen=True)
class Timeline:
    labels: list[str]
    #: The most frequent type first.
    series: list[Series]
    #: Set where the span had to move back to reach the newest event.
    until: datetime | None
    undated: int


def timeline(activity: Activity, span: Span, now: int) -> Timeline:
    newest, length = activity.trending.now, span.step * span.steps
    moved = NO_TIME < newest < now - length + span.step
    grain = min(span.step, DAY)
    start = ((newest if moved else now) // grain + 1) * grain - length
    names, undated = activity.meaning.type_names, 0
    counts = np.zeros(len(names) * span.steps, np.int64)
    for events in activity.all_events():
        times = events["time"].copy()
        undated += int(np.count_nonzero(times == NO_TIME))
        inside = np.flatnonzero((times >= start) & (times < start + length))
        cells = events["type"][inside] * span.steps + (times[inside] - start) // span.step
        # Cut, as a type may be newer than `names`.
        counts += np.bincount(cells, minlength=len(counts))[: len(counts)]
    by_type = counts.reshape(-1, span.steps)
    totals = by_type.sum(axis=1)
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    series: list[Series] = [(names[key], by_type[key].tolist()) for key in order[:_TYPES_SHOWN]]
    if len(order) > _TYPES_SHOWN:
        series[-1] = ("all others", by_type[order[_TYPES_SHOWN - 1 :]].sum(axis=0).tolist())
    labels = [span.label.format(from_microseconds(time)) for time in range(start, start + length, span.step)]
    return Timeline(labels, series, from_microseconds(newest) if moved else None, undated)
