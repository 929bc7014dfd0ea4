from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from pydantic import AfterValidator, Field

from app.api.answers import CatalogEntry, ItemPage, ItemsStored
from app.api.parameters import Paging, PathId, TheService, as_json, paged
from app.api.problems import documented
from app.domain.errors import InvalidError, NotFoundError
from app.domain.fields import MAX_BATCH, check_text
from app.domain.items import Item, ItemFields
from app.store import catalog

router = APIRouter(tags=["Catalog"])


class Search(Paging):
    search: Annotated[str, Field(max_length=200), AfterValidator(check_text)] = ""
    """Words that the id or title must hold, in any letter case."""


@router.post("/v1/items", response_model=ItemsStored, responses=documented(413))
async def store_items(
    body: Annotated[list[Item], Body(max_length=MAX_BATCH)], service: TheService
) -> Response:
    """Creates or replaces up to 10,000 items: all or none."""
    await service.write(catalog.put, body)
    return as_json({"accepted": len(body)})


@router.get("/v1/items", response_model=ItemPage)
async def list_items(query: Annotated[Search, Query()], service: TheService) -> Response:
    """The catalog, page by page."""
    return paged("items", *await service.read(catalog.page, query.position, query.limit, query.search))


@router.get("/v1/items/{item_id}", response_model=CatalogEntry, responses=documented(404))
async def get_item(item_id: PathId, service: TheService) -> Response:
    """An item's catalog entry."""
    site = service.mirror.site
    if (item := site.items.find(item_id)) is None or (entry := site.catalog.entry(item)) is None:
        raise NotFoundError("item_id: the catalog has no such item")
    return as_json(entry)


@router.put("/v1/items/{item_id}", response_model=CatalogEntry, responses=documented(413))
async def put_item(item_id: PathId, body: ItemFields, service: TheService) -> Response:
    """Creates or replaces an entry. Every list follows at once."""
    return as_json(await service.edit_item(_edit(item_id, body, replaces=True)))


@router.patch("/v1/items/{item_id}", response_model=CatalogEntry, responses=documented(404, 413))
async def patch_item(item_id: PathId, body: ItemFields, service: TheService) -> Response:
    """Changes only the fields and attributes given. A null attribute is removed."""
    return as_json(await service.edit_item(_edit(item_id, body, replaces=False)))


@router.delete("/v1/items/{item_id}", status_code=204)
async def delete_item(item_id: PathId, service: TheService) -> Response:
    """The item is in no list until it is put again, whatever events arrive. Its events still inform others."""
    await service.write(catalog.remove, item_id)
    return Response(status_code=204)


def _edit(item_id: str, body: ItemFields, replaces: bool) -> catalog.Edit:
    if body.item_id not in (None, item_id):
        raise InvalidError("item_id: differs from the id in the path")
    return catalog.Edit(item_id, body, replaces)
