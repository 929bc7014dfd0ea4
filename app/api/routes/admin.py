from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from app.api import results, stats
from app.api.answers import Jobs, Versions
from app.api.parameters import Number, TheService
from app.api.problems import documented
from app.domain.fields import Shape
from app.domain.training import Job, Retrain, Version
from app.store import jobs, models
from app.training import choice

router = APIRouter(prefix="/v1/admin", tags=["Admin"], responses=documented(403))


class Period(Shape):
    days: int = Field(default=30, ge=1, le=366)
    """How many days, today included."""


@router.post("/retrain", status_code=202, responses=documented(409, 413))
def retrain(service: TheService, response: Response, body: Retrain | None = None) -> Job:
    """Queues a training. Once it succeeds, the schedule keeps to its algorithm and parameters."""
    job = choice.request_retrain(service.database, body or Retrain())
    response.headers["Location"] = f"/v1/admin/jobs/{job.id}"
    return job


@router.get("/jobs")
def list_jobs(service: TheService) -> Jobs:
    """The latest training jobs, newest first."""
    with service.database.read() as connection:
        found = jobs.latest(connection)
    service.mirror.sync_model()
    return Jobs(jobs=found)


@router.get("/jobs/{job_id}", responses=documented(404))
def get_job(job_id: Number, service: TheService) -> Job:
    """A job and its progress. Once it shows as promoted, this process answers with its model."""
    with service.database.read() as connection:
        job = jobs.get(connection, job_id)
    if job.promoted:
        service.mirror.sync_model()
    return job


@router.post("/jobs/{job_id}/cancel", responses=documented(404, 409))
def cancel_job(job_id: Number, service: TheService) -> Job:
    """Stops a waiting or running job. The live model serves on."""
    with service.database.write() as connection:
        return jobs.cancel(connection, job_id)


@router.get("/models")
def list_models(service: TheService) -> Versions:
    """The versions kept, newest first, with their parameters, metrics and loss curves."""
    with service.database.read() as connection:
        return Versions(models=models.versions(connection))


@router.post("/models/{version}/activate", responses=documented(404, 409))
def activate_model(version: Number, service: TheService) -> Version:
    """Makes a version live, and holds it there until the next manual retrain."""
    activated = choice.activate(service.database, version)
    service.mirror.sync_model()
    return activated


@router.get("/stats")
def get_stats(service: TheService) -> stats.Stats:
    """Counts, the live model, and what the schedule will do."""
    return stats.gather(service)


@router.get("/results")
def get_results(query: Annotated[Period, Query()], service: TheService) -> results.Results:
    """Lists served, and the events that quoted their `recommendation_id`, by day and by model version."""
    service.tally.flush()
    return results.gather(service, query.days)
