from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field, TypeAdapter, ValidationError

from app.api.answers import ItemExplanation, ItemList, UserList
from app.api.parameters import PathId, TheService, as_json
from app.api.problems import documented
from app.domain.errors import InvalidError, describe
from app.domain.lists import Filter, ListOptions, ListRequest, Page, PersonalOptions
from app.serving import explanations, lists

router = APIRouter(tags=["Lists"])

_FILTER = TypeAdapter(Filter)


class ExplanationOptions(PersonalOptions):
    filter: str = Field(default="{}", max_length=10_000)
    """The list's filter, as JSON."""


@router.get("/v1/users/{user_id}/recommendations", response_model=ItemList)
async def recommend(
    user_id: PathId, query: Annotated[PersonalOptions, Query()], service: TheService
) -> Response:
    """The best items for a user, as of their latest event. An unknown user gets trending items."""
    return as_json(await service.list_items(ListRequest(user_id=user_id, **vars(query))))


@router.post("/v1/recommendations", response_model=ItemList, responses=documented(404, 413))
async def recommend_with_rules(body: ListRequest, service: TheService) -> Response:
    """A list for a user, a guest's session, a cart or an item, with filters, boosts or given candidates."""
    return as_json(await service.list_items(body))


@router.get("/v1/items/{item_id}/similar", response_model=ItemList, responses=documented(404))
async def similar_items(
    item_id: PathId, query: Annotated[ListOptions, Query()], service: TheService
) -> Response:
    """Items that the same people want. For an item with no events yet, those with a similar catalog entry."""
    return as_json(await service.list_items(ListRequest(similar_to=item_id, **vars(query))))


@router.get("/v1/trending", response_model=ItemList)
async def list_trending(query: Annotated[ListOptions, Query()], service: TheService) -> Response:
    """What is popular now, by distinct users."""
    return as_json(await service.list_items(ListRequest(**vars(query))))


@router.get("/v1/users/{user_id}/similar", response_model=UserList, responses=documented(404))
async def similar_users(user_id: PathId, query: Annotated[Page, Query()], service: TheService) -> Response:
    """Users of similar taste, among those that the model was trained on."""
    site = service.mirror.site
    quick = lists.is_light(site, user_id, query.n + query.offset + len(query.exclude), len(site.users))
    return as_json(await service.compute(lists.similar_users, site, user_id, query, quick=quick))


@router.get("/v1/users/{user_id}/explanations/{item_id}", response_model=ItemExplanation)
async def explain_item(
    user_id: PathId, item_id: PathId, query: Annotated[ExplanationOptions, Query()], service: TheService
) -> Response:
    """An item's rank for a user and what is behind it, or the rule that keeps it out.

    Pass the options of the list in question.
    """
    try:
        conditions = _FILTER.validate_json(query.filter)
    except ValidationError as error:
        raise InvalidError(describe(error.errors(), "filter")) from None
    request = ListRequest(user_id=user_id, **vars(query) | {"filter": conditions})
    return as_json(await service.compute(explanations.standing, service.mirror.site, request, item_id))
