from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from app.api import results
from app.api.parameters import TheService
from app.api.problems import documented
from app.domain.fields import Shape

router = APIRouter(prefix="/v1/admin", tags=["Admin"], responses=documented(403))


class Period(Shape):
    days: int = Field(default=30, ge=1, le=366)
    """How many days, today included."""


@router.get("/results")
def get_results(query: Annotated[Period, Query()], service: TheService) -> results.Results:
    """Lists served, and the events that quoted their `recommendation_id`, by day and by model version."""
    service.tally.flush()
    return results.gather(service, query.days)
