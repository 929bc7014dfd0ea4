"""The shapes of the answers, for the OpenAPI description."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from app.domain.items import Item
from app.domain.training import Job, Version

Source = Literal["personal", "similar", "content", "trending"]


class Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class Accepted(Answer):
    model_config = _example(accepted=2, duplicates=0)

    accepted: int
    duplicates: int
    """Events whose `event_id` was stored before."""
    unweighted_types: list[str] = []
    """Types that have no weight of their own and count as a view. Absent if there are none."""


class Reason(Answer):
    item_id: str
    contribution: float
    """How far the score would fall without this item in the history."""


class Explanation(Answer):
    because: list[Reason]
    """The history items that contributed most."""
    signals: dict[str, float]
    """The parts of the score, before any boost."""


class Listed(Answer):
    item_id: str
    score: float
    """Orders this list; it is not comparable between lists."""
    source: Source
    details: Item | None = None
    """With `details=true`: the catalog entry, or null."""
    explanation: Explanation | None = None
    """With `explain=true`."""


class _List(Answer):
    model: int | None
    """The version that answered; null before the first training."""
    recommendation_id: str
    """Send it with the events that this list leads to."""


class ItemList(_List):
    model_config = _example(
        items=[{"item_id": "teapot", "score": 0.9, "source": "personal"}],
        model=7,
        recommendation_id="m7-5f0c",
    )

    items: list[Listed]


class SimilarUser(Answer):
    user_id: str
    score: float
    source: Literal["similar"]


class UserList(_List):
    model_config = _example(
        users=[{"user_id": "u2", "score": 0.8, "source": "similar"}], model=7, recommendation_id="m7-5f0c"
    )

    users: list[SimilarUser]


class Standing(Explanation):
    model_config = _example(
        user_id="u1",
        item_id="mug",
        rank=None,
        score=None,
        source=None,
        model=7,
        reason="seen",
        detail="The user has seen it.",
        because=[],
        signals={},
    )

    user_id: str
    item_id: str
    rank: int | None
    """From 1; null where a rule keeps the item out."""
    score: float | None
    source: Source | None
    reason: (
        Literal["seen", "disliked", "unavailable", "deleted", "not_in_catalog", "excluded", "filtered"]
        | Literal["unknown_item", "unknown_to_model"]
        | None
    )
    detail: str
    model: int | None


class Prediction(Answer):
    user_id: str
    item_id: str
    score: float
    rating: float | None
    """Within the observed scale; null where no ratings are stored."""
    probability: float | None
    """Of interest; null unless the model is `lmf` and knows both."""
    source: Literal["personal", "baseline"]
    """`baseline` where the user or the item is unknown."""


_PREDICTION = {"user_id": "u1", "item_id": "mug", "score": 0.7, "rating": 4.2, "probability": None}


class OnePrediction(Prediction):
    model_config = _example(**_PREDICTION, source="personal", model=7)

    model: int | None


class Predictions(Answer):
    model_config = _example(predictions=[{**_PREDICTION, "source": "personal"}], model=7)

    predictions: list[Prediction]
    model: int | None


class StoredEvent(Answer):
    user_id: str
    item_id: str
    type: str
    rating: float | None
    quantity: float
    timestamp: datetime | None
    """Null for an imported row that had none."""
    event_id: str | None
    recommendation_id: str | None


class EventPage(Answer):
    events: list[StoredEvent]
    next_cursor: str | None


class ItemPage(Answer):
    items: list[Item]
    next_cursor: str | None


class ItemsStored(Answer):
    model_config = _example(accepted=2)

    accepted: int


class Merged(Answer):
    model_config = _example(moved=3)

    moved: int
    """The number of events moved; 0 on a repeat."""


class Jobs(Answer):
    jobs: list[Job]


class Versions(Answer):
    models: list[Version]


class Health(Answer):
    model_config = _example(status="ok")

    status: Literal["ok"]
