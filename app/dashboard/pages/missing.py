from fastapi import Response

from app.dashboard.routing import guarded
from app.domain.errors import NotFoundError

router = guarded()


@router.get("/{path:path}")
async def missing() -> Response:
    """Or a browser would be shown the API's JSON."""
    raise NotFoundError("The dashboard has no such page.")
