"""Importing a file over HTTP."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from app.api.parameters import TheService
from app.api.problems import documented
from app.domain.errors import InvalidError, UnavailableError
from app.serving.service import Service
from app.transfer.apart import UploadReport, import_apart
from app.transfer.options import EventOptions, ItemOptions

MAX_UPLOAD_BYTES = 2 * 2**30
_SILENCE_SECONDS = 60

#: Each import may take most of a gigabyte of memory.
_places = asyncio.Semaphore(2)

_FILE: dict[str, Any] = {
    "requestBody": {
        "description": "The file itself: CSV, TSV, JSON, JSON Lines, Parquet or xlsx, gzip too. At most 2 GiB.",
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}

router = APIRouter(prefix="/v1/admin/import", tags=["Admin"], responses=documented(403, 413))


@router.post("/events", openapi_extra=_FILE)
async def import_events(
    request: Request, service: TheService, options: Annotated[EventOptions, Query()]
) -> UploadReport:
    """Loads events as `nextpick import events` does, and answers when they are stored. A retry is safe."""
    return await _import(request, service, options)


@router.post("/items", openapi_extra=_FILE)
async def import_items(
    request: Request, service: TheService, options: Annotated[ItemOptions, Query()]
) -> UploadReport:
    """Loads catalog entries as `nextpick import items` does, and answers when they are stored."""
    return await _import(request, service, options)


async def _import(request: Request, service: Service, options: EventOptions | ItemOptions) -> UploadReport:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidError("body: must be the file itself, not a form. With curl, use --data-binary @FILE.")
    _check_size(int(request.headers.get("content-length", 0)))
    if _places.locked():
        raise UnavailableError("Two uploads are under way already.")
    async with _places:
        with TemporaryDirectory(prefix="nextpick-") as folder:
            path = Path(folder) / "upload"
            await _receive(request, path)
            report = await run_in_threadpool(import_apart, service.settings, path, options)
    await run_in_threadpool(service.mirror.catch_up)
    return report


async def _receive(request: Request, path: Path) -> None:
    pieces = request.stream()
    try:
        with path.open("wb") as file:
            while piece := await asyncio.wait_for(anext(pieces, b""), _SILENCE_SECONDS):
                _check_size(file.tell() + len(piece))
                await run_in_threadpool(file.write, piece)
    except TimeoutError:
        raise InvalidError(f"body: nothing arrived for {_SILENCE_SECONDS} seconds") from None
    except OSError as error:
        raise UnavailableError(f"The upload can't be kept in the server's TMPDIR: {error.strerror}") from None


def _check_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        limit = f"{MAX_UPLOAD_BYTES / 2**30:g} GiB"
        raise HTTPException(413, f"body: must be at most {limit}; gzip the file, or use `nextpick import`")
