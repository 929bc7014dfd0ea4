"""What the lists led to, by day and by model version."""

from collections import defaultdict
from datetime import date

from pydantic import Field

from app.api.answers import Answer
from app.domain.event_types import CLICKS, PURCHASES
from app.domain.fields import from_microseconds
from app.engine.arrays import DAY
from app.serving.service import Service
from app.store import results
from app.store.database import now


class Counts(Answer):
    lists: int = 0
    """Lists of items served over HTTP."""
    clicks: int = 0
    """Events with a `recommendation_id`, of type view, click, play, read or watch."""
    purchases: int = 0
    """The same, of type purchase, buy or order."""
    events: dict[str, int] = Field(default={})
    """All events with a `recommendation_id`, by type."""

    def add(self, type_name: str | None, count: int) -> None:
        if type_name is None:
            self.lists += count
            return
        self.events[type_name] = self.events.get(type_name, 0) + count
        self.clicks += count * (type_name in CLICKS)
        self.purchases += count * (type_name in PURCHASES)


class ModelCounts(Counts):
    model: int | None
    """The version that made the lists; null before the first training."""


class DayCounts(Counts):
    day: date
    """In UTC. An event counts on its own day, which may be later than its list's."""
    models: list[ModelCounts] = Field(default=[])


class Results(Answer):
    total: Counts
    days: list[DayCounts]
    """Oldest first, up to today, with none left out."""
    models: list[ModelCounts]
    """Newest first."""


def gather(service: Service, days: int) -> Results:
    today = now() // DAY
    daily = {
        day: DayCounts(day=from_microseconds(day * DAY).date()) for day in range(today - days + 1, today + 1)
    }
    with service.database.read() as connection:
        rows = results.since(connection, min(daily))
    total, overall = Counts(), _Models()
    of_day = defaultdict[int, _Models](_Models)
    for day, model, type_name, count in rows:
        if day in daily:
            for counts in (total, daily[day], overall[model], of_day[day][model]):
                counts.add(type_name, count)
    for day, models in of_day.items():
        daily[day].models = models.newest_first()
    return Results(total=total, days=list(daily.values()), models=overall.newest_first())


class _Models(dict[int, ModelCounts]):
    def __missing__(self, version: int) -> ModelCounts:
        return self.setdefault(version, ModelCounts(model=version or None))

    def newest_first(self) -> list[ModelCounts]:
        return [self[version] for version in sorted(self, reverse=True)]
