"""What a user may say about a file. The command's flags and the upload's query both fill these."""

import codecs
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from app.domain.fields import Shape, TypeName


class FileOptions(Shape):
    """Each `*_column` is a name, a position counted from 1, or `none`."""

    item_column: str | None = None
    """The column of item ids: a name, or a position counted from 1."""
    encoding: str | None = None
    """Of a text file that is not UTF-8, such as cp1252."""
    separator: str | None = Field(default=None, min_length=1, max_length=8)
    """Between the cells of a text file; `tab` for a tab."""
    header_line: int | None = Field(default=None, ge=0, le=1000)
    """The line that holds the column names; 0 if there is none."""
    sheet: str | None = None
    """The name of a workbook's sheet, or of the list in a JSON object."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where the numbers leave doubt."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year, where the dates leave doubt."""
    timezone: str = "UTC"
    """Of times that name none, such as Europe/London."""
    strict: bool = False
    """Store nothing if any row is unusable."""
    dry_run: bool = False
    """Check the whole file, show how it is read, and store nothing."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("must name a text encoding, such as cp1252 or shift_jis") from None
        return name and codecs.lookup(name).name

    @field_validator("separator")
    @classmethod
    def _usable_separator(cls, separator: str | None) -> str | None:
        if separator and set(separator) & set('"\r\n\0'):
            raise ValueError("must not hold a quotation mark or a line end")
        return "\t" if separator in ("tab", "\\t") else separator

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError("must name a time zone, such as UTC or Europe/London") from None


class EventOptions(FileOptions):
    user_column: str | None = None
    """The column of user ids."""
    type_column: str | None = None
    """The column of event types, or `none`."""
    rating_column: str | None = None
    """The column of ratings, or `none`."""
    quantity_column: str | None = None
    """The column of plays or units, or `none`."""
    timestamp_column: str | None = None
    """The column of times, or `none`."""
    event_id_column: str | None = None
    """The column of ids that make a repeated event count once, or `none`."""
    recommendation_id_column: str | None = None
    """The column that names the list behind an event, or `none`."""
    type: TypeName | None = None
    """The type of rows that give none, such as purchase. By default view, or rating."""


class ItemOptions(FileOptions):
    title_column: str | None = None
    """The column of titles, or `none`."""
    categories_column: str | None = None
    """The column of categories, or `none`."""
    attributes_column: str | None = None
    """A column of JSON objects, or `none`. All other columns become attributes too."""
    available_column: str | None = None
    """The column that says whether an item may be shown, or `none`."""
    available_until_column: str | None = None
    """The column of times from which an item is hidden, or `none`."""
    category_separator: str | None = Field(default=None, min_length=1, max_length=8)
    """Between the categories in one cell. By default a vertical bar."""
