from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from app.api.answers import Health
from app.api.parameters import TheService
from app.serving import metrics

health = APIRouter(prefix="/health", tags=["Operations"])
router = APIRouter(tags=["Operations"])


@health.get("/live")
async def check_live() -> Health:
    """The process is up."""
    return Health(status="ok")


@health.get("/ready")
async def check_ready() -> Health:
    """It can answer lists. The port opens only then, and lists need no database, so an outage is no cause to
    take the process out of service."""
    return Health(status="ok")


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(service: TheService) -> bytes:
    """Prometheus text, for all the processes of this server."""
    return metrics.exposition(service.database)
