"""The shapes of the answers, for the OpenAPI description."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypeAliasType

from app.domain.items import Scalar
from app.domain.training import Job, Version

Source = TypeAliasType("Source", Literal["personal", "similar", "content", "trending"])
Reason = TypeAliasType(
    "Reason",
    Literal[
        "seen", "disliked", "unavailable", "deleted", "not_in_catalog", "excluded", "filtered",
        "unknown_item", "unknown_to_model",
    ],
)  # fmt: skip


class Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class EventsStored(Answer):
    model_config = _example(accepted=2, duplicates=0)

    accepted: int
    duplicates: int
    """Events whose `event_id` was stored before."""
    unweighted_types: list[str] = Field(default_factory=list)
    """Types that have no weight of their own and count as a view. Absent if there are none."""


class CatalogEntry(Answer):
    item_id: str
    title: str | None
    categories: list[str]
    attributes: dict[str, Scalar | list[Scalar]]
    available: bool
    available_until: datetime | None


class Contribution(Answer):
    item_id: str
    contribution: float
    """How far the score would fall without this item in the history."""


class Explanation(Answer):
    because: list[Contribution]
    """The history items that contributed most."""
    signals: dict[str, float]
    """The parts of the score, before any boost."""


class ListedItem(Answer):
    item_id: str
    score: float
    """Orders this list; it is not comparable between lists."""
    source: Source
    details: CatalogEntry | None = None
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

    items: list[ListedItem]


class SimilarUser(Answer):
    user_id: str
    score: float
    source: Literal["similar"]


class UserList(_List):
    model_config = _example(
        users=[{"user_id": "u2", "score": 0.8, "source": "similar"}], model=7, recommendation_id="m7-5f0c"
    )

    users: list[SimilarUser]


class ItemExplanation(Explanation):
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
    reason: Reason | None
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
    items: list[CatalogEntry]
    next_cursor: str | None


class ItemsStored(Answer):
    model_config = _example(accepted=2)

    accepted: int


class MergeResult(Answer):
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
