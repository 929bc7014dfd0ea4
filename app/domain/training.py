"""Training jobs and model versions, as callers see them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from app.domain.fields import Id, Shape

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
#: Why a job was started: by the admin, for a site with no model, to finish a hurried first tuning, because
#: the data grew, by the cron line, by a changed algorithm setting, or because the live model is damaged.
Trigger = Literal["manual", "first", "tuning", "growth", "schedule", "setting", "repair"]


class Retrain(Shape):
    """With no algorithm, the present choice is trained again, and any parameters given change it."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"algorithm": "als", "params": {"factors": 64}}]}
    )

    algorithm: Id | None = None
    params: dict[Id, Any] = Field(default={}, max_length=100)
    """For the form that ranks."""
    rating_params: dict[Id, Any] = Field(default={}, max_length=100)
    """For the form that predicts ratings."""
    time_budget: float | None = Field(default=None, gt=0, le=86_400)
    """The seconds that `auto` may spend."""


class Record(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


class Configuration(Record):
    algorithm: str
    params: dict[str, Any] = {}
    rating_params: dict[str, Any] = {}


class TrainingRequest(Configuration):
    time_budget: float


class Job(Record):
    id: int
    status: Status
    trigger: Trigger
    request: TrainingRequest
    progress: float
    """From 0 to 1."""
    model: int | None
    """The version that it made."""
    promoted: bool | None
    """Whether that version went live."""
    error: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Notes(Record):
    """What the schedule remembers of a version. Callers never see it."""

    #: The number of events at the last tuning; 0 if that had less than the usual time.
    tuned_events: int
    #: Differs whenever the events or their weights do.
    data_mark: str
    #: Names the model store that it was written to.
    store: str


class Facts(Configuration):
    """What is known of a version. `params` and `rating_params` hold every value as it was used."""

    asked: Configuration
    """What was asked for. `activate` restores it."""
    trigger: Trigger
    metrics: dict[str, Any]
    """On held-out events: `ndcg`, `recall`, `rmse` and so on, and the same under `popularity` and, where it could
    be compared, `live`. Empty where there were too few events."""
    losses: dict[str, list[float]]
    """The loss after each iteration, for the `ranking` and the `rating` form."""
    held_back: str | None
    """Why it did not go live, if it did not."""
    seconds: dict[str, float]
    """To `load` the events, for the final `fit`, and in `total`."""
    events: int
    trained_until: datetime | None
    """The time of its newest event."""
    notes: SkipJsonSchema[Notes]


class Version(Facts):
    notes: SkipJsonSchema[Notes] = Field(exclude=True)
    version: int
    created_at: datetime
    active: bool
