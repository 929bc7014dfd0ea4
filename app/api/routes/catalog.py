from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import AfterValidator, Field

from app.api.answers import ItemPage, ItemsStored
from app.api.direct import direct
from app.api.parameters import Paging, PathId, TheService, as_json, paged
from app.api.problems import documented
from app.domain.errors import InvalidError
from app.domain.fields import MAX_BATCH, check_text
from app.domain.items import Item, ItemFields
from app.store import catalog

router = APIRouter(tags=["Catalog"])


class Search(Paging):
    search: Annotated[str, Field(max_length=200), AfterValidator(check_text)] = ""
    """Words that the id or title must hold, in any letter case."""


@router.post("/v1/items", response_model=ItemsStored, responses=documented(413))
@direct
async def put_items(body: Annotated[list[Item], Body(max_length=MAX_BATCH)], service: TheService) -> Response:
    """Creates or replaces up to 10,000 items: all or none."""
    await run_in_threadpool(service.mirror.write, partial(catalog.put, items=body))
    return as_json({"accepted": len(body)})


@router.get("/v1/items", response_model=ItemPage)
def list_items(query: Annotated[Search, Query()], service: TheService) -> Response:
    """The catalog, page by page."""
    with service.database.read() as connection:
        return paged("items", *catalog.page(connection, query.position, query.limit, query.search))


@router.get("/v1/items/{item_id}", response_model=Item, responses=documented(404))
def get_item(item_id: PathId, service: TheService) -> Response:
    """An item's catalog entry."""
    with service.database.read() as connection:
        return as_json(catalog.get(connection, item_id))


@router.put("/v1/items/{item_id}", response_model=Item, responses=documented(413))
def put_item(item_id: PathId, body: ItemFields, service: TheService) -> Response:
    """Creates or replaces an entry. Every list follows at once."""
    _check_same(item_id, body)
    item = Item.model_validate(vars(body) | {"item_id": item_id})
    service.mirror.write(partial(catalog.put, items=[item]))
    return as_json(item.entry())


@router.patch("/v1/items/{item_id}", response_model=Item, responses=documented(404, 413))
def patch_item(item_id: PathId, body: ItemFields, service: TheService) -> Response:
    """Changes only the fields and attributes given. A null attribute is removed."""
    _check_same(item_id, body)
    return as_json(service.mirror.write(partial(catalog.patch, item_id=item_id, changes=body)))


@router.delete("/v1/items/{item_id}", status_code=204)
def delete_item(item_id: PathId, service: TheService) -> None:
    """The item is in no list until it is put again, whatever events arrive. Its events still inform others."""
    service.mirror.write(partial(catalog.remove, item_id=item_id))


def _check_same(item_id: str, body: ItemFields) -> None:
    if body.item_id not in (None, item_id):
        raise InvalidError("item_id: differs from the id in the path")
