"""The site at a glance."""

from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np

from app.api.answers import Answer
from app.serving.service import Service
from app.store import jobs, models
from app.training import choice, schedule


class Stats(Answer):
    events: int
    users: int
    """With at least one event."""
    items: int
    """With events or a catalog entry."""
    catalog_items: int
    model: int | None
    """The version that this process serves."""
    model_problem: str | None
    """Why that is not the live version, if it is not."""
    model_created_at: datetime | None
    algorithm: str
    """What the schedule trains."""
    params: dict[str, Any]
    rating_params: dict[str, Any]
    choice_source: Literal["setting", "retrain", "activate"]
    pinned: bool
    """A rollback holds the model until the next manual retrain."""
    schedule: str
    next_run: datetime | None
    open_jobs: int
    rating_scale: list[float] | None
    """The lowest and the highest rating."""
    unweighted_types: list[str]
    """The event types ever posted that count as a view, for want of a weight."""


def gather(service: Service) -> Stats:
    service.mirror.sync_model()
    site, settings = service.mirror.site, service.settings
    with service.database.read() as connection:
        chosen, open_jobs = choice.current(connection, settings), jobs.open_jobs(connection, "train")
        served = next((known for known in models.versions(connection) if known.version == site.version), None)
    meaning, sizes = site.activity.meaning, site.activity.log.sizes
    return Stats(
        events=int(sizes.sum()),
        users=int(np.count_nonzero(sizes)),
        items=int(np.count_nonzero(site.existing())),
        catalog_items=len(site.catalog),
        model=site.version,
        model_problem=service.mirror.model_problem,
        model_created_at=served.created_at if served else None,
        **chosen.asked.model_dump(),
        choice_source=chosen.source,
        pinned=chosen.pinned,
        schedule=settings.schedule,
        next_run=None if chosen.pinned else schedule.next_run(settings, datetime.now(UTC)),
        open_jobs=len(open_jobs),
        rating_scale=list(meaning.scale) if meaning.scale else None,
        unweighted_types=[name for name in meaning.type_names if name not in meaning.weights],
    )
