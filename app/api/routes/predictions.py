from fastapi import APIRouter, Response
from pydantic import ConfigDict, Field
from typing_extensions import TypedDict

from app.api.answers import OnePrediction, Predictions
from app.api.parameters import PathId, TheService, as_json
from app.api.problems import documented
from app.domain.fields import MAX_BATCH, Id, Shape

router = APIRouter(tags=["Predictions"])


class Pair(TypedDict):
    user_id: Id
    item_id: Id


class PredictionRequest(Shape):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"pairs": [{"user_id": "u1", "item_id": "mug"}]}]}
    )

    pairs: list[Pair] = Field(max_length=MAX_BATCH)


@router.post("/v1/predictions", response_model=Predictions, responses=documented(413))
async def predict_pairs(body: PredictionRequest, service: TheService) -> Response:
    """Scores and predicted ratings for up to 10,000 pairs, in their order."""
    user_ids, item_ids = [pair["user_id"] for pair in body.pairs], [pair["item_id"] for pair in body.pairs]
    return as_json(await service.predict(user_ids, item_ids))


@router.get("/v1/users/{user_id}/predictions/{item_id}", response_model=OnePrediction)
async def predict_one(user_id: PathId, item_id: PathId, service: TheService) -> Response:
    """The score and predicted rating of one item for one user."""
    answer = await service.predict([user_id], [item_id])
    return as_json(answer["predictions"][0] | {"model": answer["model"]})
