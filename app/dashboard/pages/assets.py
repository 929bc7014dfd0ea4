from mimetypes import guess_type

from fastapi import Response

from app.dashboard.rendering import ASSETS
from app.dashboard.routing import open_to_all
from app.domain.errors import NotFoundError

router = open_to_all()


@router.get("/static/{name}")
async def asset(name: str) -> Response:
    """Pages add a checksum to the address, so a browser may keep it."""
    if name not in ASSETS:
        raise NotFoundError("There is no such file.")
    return Response(ASSETS[name], headers={"Cache-Control": "max-age=86400"}, media_type=guess_type(name)[0])
