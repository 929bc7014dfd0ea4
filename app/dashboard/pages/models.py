from datetime import UTC, datetime, timedelta

from fastapi import Request, Response

from app.api import stats
from app.api.parameters import Number, TheService
from app.dashboard import charts
from app.dashboard.rendering import link, render
from app.dashboard.routing import go_to, guarded
from app.domain.errors import NextpickError, NotFoundError
from app.engine.algorithms.auto.model import AutoRanking
from app.engine.algorithms.auto.rating import AutoRating
from app.serving.service import Service
from app.store import jobs, models
from app.training import choice

router = guarded()

_JOBS_SHOWN = 5
#: A worker takes a job within a second.
_UNCLAIMED = timedelta(seconds=10)


@router.get("/models")
def list_versions(request: Request, service: TheService) -> Response:
    figures = stats.gather(service)
    with service.database.read() as connection:
        versions, latest = models.versions(connection), jobs.latest(connection)
    pending = [job for job in reversed(latest) if job.status in ("queued", "running")]
    ended = [job for job in latest if job not in pending]
    moments = (job.finished_at or job.created_at for job in (*pending[:1], *ended[:1]))
    stalled = all(job.status == "queued" for job in pending) and all(
        datetime.now(UTC) - moment > _UNCLAIMED for moment in moments
    )
    return render(
        request,
        "models",
        stats=figures,
        versions=versions,
        pending=pending,
        ended=ended[:_JOBS_SHOWN],
        stalled=stalled,
        blends=_blends(service, figures.model) if figures.model else {},
    )


@router.get("/models/{version}")
def show_version(request: Request, service: TheService, version: Number) -> Response:
    with service.database.read() as connection:
        found = next((known for known in models.versions(connection) if known.version == version), None)
    if found is None:
        raise NotFoundError(f"There is no model {version}. Only the latest few are kept.")
    curves = {form: charts.curve("loss", losses) for form, losses in found.losses.items() if len(losses) > 1}
    blends = _blends(service, version) if found.algorithm == "auto" else {}
    served = service.mirror.site.version
    return render(request, "version", version=found, served=served, curves=curves, blends=blends)


def _blends(service: Service, version: int) -> dict[str, dict[str, float]]:
    """The weights of an `auto` model, by form. Empty for any other, and for one whose files are damaged."""
    site = service.mirror.site
    try:
        model = site.recommender.model if site.version == version else models.load(service.database, version)
    except NextpickError:
        return {}
    blends = {}
    if model and isinstance(model.ranking, AutoRanking):
        blends["ranking"] = model.ranking.weights()
    if model and isinstance(model.rating, AutoRating):
        blends["rating"] = model.rating.weights
    return blends


@router.post("/models/{version}/activate")
def activate(service: TheService, version: Number) -> Response:
    choice.activate(service.database, version)
    return go_to(link("/models"))


@router.post("/jobs/{job_id}/cancel")
def cancel(service: TheService, job_id: Number) -> Response:
    with service.database.write() as connection:
        jobs.cancel(connection, job_id)
    return go_to(link("/models"))
