"""The field types that events, items and requests share."""

import json
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    GetJsonSchemaHandler,
    PlainValidator,
    WithJsonSchema,
)

MAX_ID_LENGTH = 255
MAX_TYPE_LENGTH = 64
#: The most events, items, pairs or ids in one request.
MAX_BATCH = 10_000
EARLIEST_YEAR = 1900

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class Shape(BaseModel):
    """Something a caller sends. A field that we don't know is refused, so a typo never passes unnoticed."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """Defaults are given in words. A generated client would send each, and undo more than a PATCH meant."""
        schema = handler.resolve_ref_schema(handler(core_schema))
        for field in schema["properties"].values():
            if (default := field.pop("default", None)) not in (None, {}):
                field["description"] = (
                    f"{field.get('description', '')} Default: {json.dumps(default)}.".strip()
                )
        return schema


def check_id(value: Any) -> str:
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str):
        raise ValueError("must be a string or an integer")
    if not 1 <= len(value) <= MAX_ID_LENGTH:
        raise ValueError(f"must have 1 to {MAX_ID_LENGTH} characters")
    if _CONTROL.search(value):
        raise ValueError("must not hold control characters")
    if value in (".", ".."):
        raise ValueError("must not be '.' or '..', which no URL can name")
    return value


def check_type(value: Any) -> str:
    name = value.strip().lower() if isinstance(value, str) else ""
    if not 1 <= len(name) <= MAX_TYPE_LENGTH or _CONTROL.search(name):
        raise ValueError(f"must be a name of 1 to {MAX_TYPE_LENGTH} characters, without control characters")
    return name


def check_text(value: str) -> str:
    if _UNSTORABLE.search(value):
        raise ValueError("must be valid Unicode without the NUL character")
    return value


def _in_utc(moment: datetime) -> datetime:
    if moment.year < EARLIEST_YEAR:
        raise ValueError(f"must not lie before the year {EARLIEST_YEAR}")
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("must lie before the year 10000") from None


def to_microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_microseconds(time: int) -> datetime:
    return _EPOCH + time * _MICROSECOND


ID_SCHEMA = {"type": "string", "minLength": 1, "maxLength": MAX_ID_LENGTH}

#: The caller's own opaque string. A JSON integer means its decimal string.
Id = Annotated[str, PlainValidator(check_id), WithJsonSchema(ID_SCHEMA)]
TypeName = Annotated[
    str, PlainValidator(check_type), WithJsonSchema(ID_SCHEMA | {"maxLength": MAX_TYPE_LENGTH})
]
#: RFC 3339 (UTC where it names no zone), or epoch seconds or milliseconds.
Moment = Annotated[datetime, AfterValidator(_in_utc)]
