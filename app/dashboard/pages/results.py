from typing import Annotated

from fastapi import Query, Request, Response

from app.api import results
from app.api.parameters import TheService
from app.dashboard import charts
from app.dashboard.rendering import render
from app.dashboard.routing import guarded
from app.store import models

router = guarded()


@router.get("/results")
def show_results(
    request: Request, service: TheService, days: Annotated[int, Query(ge=1, le=90)] = 30
) -> Response:
    service.tally.flush()
    found = results.gather(service, days)
    labels = [f"{each.day:%b} {each.day.day}" for each in found.days]

    def chart(*names: str) -> charts.Chart | None:
        series = [(name, [getattr(day, name) for day in found.days]) for name in names]
        return charts.bars(labels, series) if any(getattr(found.total, name) for name in names) else None

    with service.database.read() as connection:
        kept = {version.version: version for version in models.versions(connection)}
    served, outcomes = chart("lists"), chart("clicks", "purchases")
    return render(request, "results", days=days, results=found, kept=kept, served=served, outcomes=outcomes)
