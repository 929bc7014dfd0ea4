"""A catalog entry."""

import math
from typing import Annotated, Any, Literal

import orjson
from pydantic import AfterValidator, ConfigDict, Field, PlainValidator, WithJsonSchema

from app.domain.fields import Id, Moment, Shape, check_text

MAX_TITLE_LENGTH = 1000
#: Categories of an item, attributes of an item, values of an attribute.
MAX_PARTS = 100
MAX_ATTRIBUTE_BYTES = 16_384
#: Distinct attribute names in the whole catalog.
MAX_ATTRIBUTE_NAMES = 1000

Scalar = str | int | float | bool
#: An item as it is stored and shown: `Item` as JSON values, with every field.
Entry = dict[str, Any]
Kind = Literal["text", "number", "boolean"]


def kind_of(value: Scalar) -> Kind:
    return "text" if isinstance(value, str) else "boolean" if isinstance(value, bool) else "number"


def values_of(value: Scalar | list[Scalar] | None) -> list[Scalar]:
    return value if isinstance(value, list) else [] if value is None else [value]


def check_scalar(value: Any) -> Scalar:
    if isinstance(value, str):
        return check_text(value)
    if isinstance(value, int) and abs(value) < 2**63:
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    raise ValueError("must be text, a boolean or a finite number within 64 bits")


def _check_value(value: Any) -> Scalar | list[Scalar] | None:
    if isinstance(value, list) and len(value) > MAX_PARTS:
        raise ValueError(f"must have at most {MAX_PARTS} values")
    for part in values_of(value):
        check_scalar(part)
    return value  # type: ignore[no-any-return]


def _check_size(attributes: dict[str, Any]) -> dict[str, Any]:
    if len(orjson.dumps(attributes)) > MAX_ATTRIBUTE_BYTES:
        raise ValueError(f"must be at most {MAX_ATTRIBUTE_BYTES} bytes as JSON")
    return attributes


SCALAR_SCHEMA = {"anyOf": [{"type": "string"}, {"type": "number"}, {"type": "boolean"}]}
_VALUE_SCHEMA = {"anyOf": [SCALAR_SCHEMA, {"type": "array", "items": SCALAR_SCHEMA}, {"type": "null"}]}

Attributes = Annotated[
    dict[Id, Annotated[Any, PlainValidator(_check_value), WithJsonSchema(_VALUE_SCHEMA)]],
    Field(max_length=MAX_PARTS),
    AfterValidator(_check_size),
]


class ItemFields(Shape):
    """What the catalog knows of an item."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"title": "Blue mug", "categories": ["kitchen"], "attributes": {"price": 9.5}}]
        }
    )

    item_id: Id | None = None
    """If given, the same as in the path."""
    title: Annotated[str, Field(max_length=MAX_TITLE_LENGTH), AfterValidator(check_text)] | None = None
    categories: list[Id] = Field(default_factory=list, max_length=MAX_PARTS)
    attributes: Attributes = Field(default_factory=dict)
    """Text, numbers, booleans or lists of them, for filters and boosts. Null removes one."""
    available: bool = Field(default=True, strict=True)
    """False keeps the item out of every list."""
    available_until: Moment | None = None
    """From this moment on the item is in no list."""


class Item(ItemFields):
    """A catalog entry."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"item_id": "mug", "title": "Blue mug"}]})

    item_id: Id
    """The id that events use."""

    def entry(self) -> Entry:
        until = self.available_until
        return {
            "item_id": self.item_id,
            "title": self.title,
            "categories": self.categories,
            "attributes": {name: value for name, value in self.attributes.items() if value is not None},
            "available": self.available,
            "available_until": until and until.isoformat().replace("+00:00", "Z"),
        }
