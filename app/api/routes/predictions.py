from typing import Any

from fastapi import APIRouter, Response
from pydantic import ConfigDict, Field

from app.api.answers import OnePrediction, Predictions
from app.api.direct import direct
from app.api.parameters import PathId, TheService, as_json
from app.api.problems import documented
from app.domain.fields import MAX_BATCH, Id, Shape
from app.domain.lists import ListRequest
from app.serving import lists
from app.serving.predictions import predict

router = APIRouter(tags=["Predictions"])


class Pair(Shape):
    user_id: Id
    item_id: Id


class Pairs(Shape):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"pairs": [{"user_id": "u1", "item_id": "mug"}]}]}
    )

    pairs: list[Pair] = Field(max_length=MAX_BATCH)


@router.post("/v1/predictions", response_model=Predictions, responses=documented(413))
@direct
async def predict_pairs(body: Pairs, service: TheService) -> Response:
    """Scores and predicted ratings for up to 10,000 pairs, in their order."""
    site, pairs = service.mirror.site, [(pair.user_id, pair.item_id) for pair in body.pairs]
    return as_json({"predictions": await service.off_loop(predict, site, pairs), "model": site.version})


@router.get("/v1/users/{user_id}/predictions/{item_id}", response_model=OnePrediction)
@direct
async def predict_one(user_id: PathId, item_id: PathId, service: TheService) -> Response:
    """The score and predicted rating of one item for one user."""
    site, pairs = service.mirror.site, [(user_id, item_id)]
    quick = lists.is_quick(site, ListRequest(user_id=user_id))
    found: list[dict[str, Any]] = (
        predict(site, pairs) if quick else await service.off_loop(predict, site, pairs)
    )
    return as_json(found[0] | {"model": site.version})
