"""An interaction, as it is posted."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from app.domain.errors import InvalidError
from app.domain.event_types import RATING, VIEW
from app.domain.fields import Id, Moment, Shape, TypeName

#: Keeps every sum of ratings and quantities finite in single precision.
MAX_MAGNITUDE = 1e12
MAX_AHEAD = timedelta(days=1)

Amount = Annotated[float, Field(strict=True, ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]


class Event(Shape):
    """One thing that a user did with an item. Neither needs creating first."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"user_id": "u1", "item_id": "mug", "type": "purchase"}]}
    )

    user_id: Id
    item_id: Id
    type: TypeName | None = None
    """Any short name, in any letter case. By default `view`, or `rating` where a rating is given."""
    rating: Amount | None = None
    """On any scale. The latest for a user and item wins."""
    quantity: Amount | None = None
    """Plays or units, 1 by default. Negative for a return."""
    timestamp: Moment | None = None
    """RFC 3339 (UTC if it has no zone), or epoch seconds or milliseconds. By default now."""
    event_id: Id | None = None
    """Makes retries safe: a repeat with the same user, item and type is stored once."""
    recommendation_id: Id | None = None
    """The list that led to this event."""

    @field_validator("timestamp")
    @classmethod
    def _not_ahead(cls, moment: datetime | None) -> datetime | None:
        now = datetime.now(UTC)
        if moment and moment > now + MAX_AHEAD:
            raise ValueError("lies more than a day ahead; check the sender's clock and the unit")
        return moment and min(moment, now)

    @model_validator(mode="after")
    def _rating_has_a_value(self) -> Self:
        if self.type == RATING and self.rating is None:
            raise ValueError("rating: is required where the type is 'rating'")
        return self

    @property
    def type_name(self) -> str:
        return self.type or (VIEW if self.rating is None else RATING)


def check_ratings(events: Sequence[Event], scale: tuple[float, float] | None) -> None:
    """Refuses a rating outside a declared scale."""
    if scale is None:
        return
    low, high = scale
    for place, event in enumerate(events):
        if event.rating is not None and not low <= event.rating <= high:
            field = f"[{place}].rating" if len(events) > 1 else "rating"
            raise InvalidError(f"{field}: must lie within the rating scale, {low:g} to {high:g}")
