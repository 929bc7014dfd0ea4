"""What a caller may ask of a list."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, PlainValidator, WithJsonSchema, model_validator
from typing_extensions import TypeAliasType

from app.domain.fields import MAX_BATCH, Id, Shape, TypeName
from app.domain.items import MAX_PARTS, SCALAR_SCHEMA, Scalar, check_scalar

MAX_N = 1000
MAX_OFFSET = 100_000
MAX_FILTER_ATTRIBUTES = 20
MAX_FILTER_VALUES = 1000
MAX_BOOSTS = 20

_Operand = Annotated[Scalar, PlainValidator(check_scalar), WithJsonSchema(SCALAR_SCHEMA)]
_Operands = Annotated[list[_Operand], Field(max_length=MAX_FILTER_VALUES)]


class Condition(Shape):
    """Tests on one attribute; all must hold. An item without the attribute passes only `ne` and `not_in`."""

    eq: _Operand | None = None
    ne: _Operand | None = None
    in_: _Operands | None = Field(default=None, alias="in")
    not_in: _Operands | None = None
    lt: _Operand | None = None
    lte: _Operand | None = None
    gt: _Operand | None = None
    gte: _Operand | None = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not self.model_fields_set or any(operand is None for _, operand in self.tests()):
            raise ValueError(
                "needs at least one of eq, ne, in, not_in, lt, lte, gt, gte, and none may be null"
            )
        return self

    def tests(self) -> list[tuple[str, Any]]:
        return [(name.rstrip("_"), getattr(self, name)) for name in self.model_fields_set]


def _bare_value_means_eq(condition: Any) -> Any:
    return {"eq": condition} if isinstance(condition, str | int | float) else condition


Filter = Annotated[
    dict[Id, Annotated[Condition, BeforeValidator(_bare_value_means_eq, Condition | _Operand)]],
    Field(max_length=MAX_FILTER_ATTRIBUTES),
]
RankBy = TypeAliasType("RankBy", Literal["relevance", "rating"])
Ids = Annotated[list[Id], Field(max_length=MAX_BATCH)]


def _split_at_commas(names: Any) -> Any:
    """As the setting is written: `purchase,like`."""
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return [part for name in names for part in name.split(",")]
    return names


class Boost(Shape):
    """Raises the items that match, or lowers them."""

    filter: Filter
    factor: float = Field(ge=0.001, le=1000, strict=True)
    """Above 1 raises an item, whatever the sign of its score; below 1 lowers it."""


class Page(Shape):
    n: int = Field(default=10, ge=1, le=MAX_N)
    """How many to return."""
    offset: int = Field(default=0, ge=0, le=MAX_OFFSET)
    """How many to skip."""
    exclude: Ids = Field(default_factory=list)
    """Ids to leave out."""


class ListOptions(Page):
    category: list[Id] = Field(default_factory=list, max_length=MAX_PARTS)
    """Only items in any of these categories."""
    details: bool = False
    """Include each item's catalog entry."""
    diversity: float = Field(default=0, ge=0, le=1)
    """From 0 to 1: how much relevance to give up so that the items differ from each other."""


class PersonalOptions(ListOptions):
    exclude_seen: bool = True
    """Leave out what the user has seen. With `candidates`, only where this is given."""
    seen_types: (
        Annotated[list[TypeName], Field(max_length=MAX_PARTS), BeforeValidator(_split_at_commas)] | None
    ) = None
    """The event types that count as seen. By default all that have a weight."""
    rank_by: RankBy = "relevance"
    """What the user will want next, or what they would rate highest."""
    explain: bool = False
    """Name the history items and signals behind each item."""


class ListRequest(PersonalOptions):
    """A list for a user, a session or an item, under rules. With none of the three, trending answers."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"user_id": "u1", "history": ["mug"], "n": 5, "explain": True}]}
    )

    user_id: Id | None = None
    history: Ids = Field(default_factory=list)
    """Item ids, oldest first: a guest's session or a cart. They follow the user's own events."""
    similar_to: Id | None = None
    """Items like this one. A user or history then only says what to leave out."""
    candidates: Ids | None = None
    """Rank only these. Unknown ones come last."""
    filter: Filter = Field(default_factory=dict)
    """Conditions on catalog attributes, such as `{"price": {"lte": 50}}`."""
    boost: list[Boost] = Field(default_factory=list, max_length=MAX_BOOSTS)

    @model_validator(mode="after")
    def _settle(self) -> Self:
        if self.candidates is not None and "exclude_seen" not in self.model_fields_set:
            self.exclude_seen = False
        if self.similar_to is not None and self.rank_by == "rating":
            raise ValueError("rank_by: must be 'relevance' where similar_to is given")
        return self
