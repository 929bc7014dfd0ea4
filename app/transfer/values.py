"""Reading the text of a column's cells. A column is surveyed first, as one cell may show how to read all."""

import re
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

from app.domain.errors import InvalidError
from app.domain.fields import MAX_ID_LENGTH, check_id, check_type
from app.transfer.reading.table import Table
from app.transfer.spreadsheet import MISSING, NO_VALUE, unguarded

_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))([.,]00?)")
#: Stands for an id that is neither text nor an exact number. No real id can be this.
_NOT_AN_ID = "\0"


def text_of(cell: Any) -> str:
    """A cell of a format that has types, as a text file would hold it."""
    if isinstance(cell, str):
        return cell if cell.isascii() else cell.encode(errors="replace").decode()
    return "" if cell is None else str(cell)


class Reading:
    """`observe` every text, `settle`, then `read`, which raises ValueError with the cause."""

    def gist(self, text: str) -> str:
        """SQL for a text that can be observed and read in place of this one. Few of them make a column fast."""
        return text

    def restored(self, text: str, gist: str, value: str) -> str:
        """SQL for the value of a text, given that of its gist."""
        return value

    def text(self, cell: Any) -> str:
        return text_of(cell) if cell == cell else ""

    def observe(self, text: str) -> None:
        """Needs each distinct text only once."""

    def settle(self, column: str) -> str:
        """How the column will be read, for the report."""
        return "text"

    def read(self, text: str) -> Any:
        raise NotImplementedError


class Ids(Reading):
    def __init__(self, table: Table, is_ours: bool, required: bool = True) -> None:
        self._required, self._typed_in = required, table.is_typed_in
        self._guarded = is_ours and table.is_typed_in
        self._exact = is_ours and not table.is_typed_in
        self._other = self._from_fractions = False
        self._endings: set[str] = set()
        self._odd: str | None = None

    def gist(self, text: str) -> str:
        """Numbers, UUIDs and most codes are read as they are written."""
        plain = rf"strlen({text}) <= {MAX_ID_LENGTH} AND regexp_full_match({text}, '[\w:/-]*\d[\w:/-]*')"
        return f"if({plain}, '0', {text})"

    def restored(self, text: str, gist: str, value: str) -> str:
        return f"if({gist} = '0', {text}, {value})"

    def text(self, cell: Any) -> str:
        if isinstance(cell, str):
            return cell if cell.isascii() or text_of(cell) == cell else _NOT_AN_ID
        if isinstance(cell, float) and cell.is_integer():
            self._from_fractions = True
            return str(int(cell)) if abs(cell) < 1e15 else _NOT_AN_ID
        return _NOT_AN_ID if isinstance(cell, bool | list | dict) else super().text(cell)

    def _is_absent(self, text: str) -> bool:
        if not self._typed_in:
            return not (text if self._exact else text.strip())
        return not text.strip() or text in NO_VALUE or (not self._required and text.lower() in MISSING)

    def observe(self, text: str) -> None:
        if whole := _WHOLE.fullmatch(text):
            self._endings.add(whole[2])
        elif not self._is_absent(text):
            self._other = True
            if text.strip() != text or text.lower() in MISSING:
                self._odd = text

    @property
    def _shortens(self) -> bool:
        return len(self._endings) == 1 and not self._other and not self._exact

    def settle(self, column: str) -> str:
        if self._shortens or self._from_fractions:
            return "ids saved as decimal numbers: 17850.0 is read as 17850"
        if self._endings:
            return "ids as written; those like 17850.0 stay so, as not all are like that"
        return "ids as written" + (f", even {self._odd!r:.40}" if self._odd else "")

    def read(self, text: str) -> str | None:
        if text == _NOT_AN_ID:
            raise ValueError("must be text, or a number with all its digits; format the column as text")
        if self._is_absent(text):
            if self._required:
                raise ValueError(f"is {text.strip() or 'empty'}")
            return None
        if self._shortens and (whole := _WHOLE.fullmatch(text)):
            return whole[1]
        return check_id(unguarded(text) if self._guarded else text)


class Types(Reading):
    def __init__(self, table: Table, is_ours: bool) -> None:
        self._typed_in, self._guarded = table.is_typed_in, is_ours and table.is_typed_in

    def settle(self, column: str) -> str:
        return "names, in any letter case"

    def read(self, text: str) -> str | None:
        if not text.strip() or (self._typed_in and text.lower() in MISSING):
            return None
        return check_type(unguarded(text) if self._guarded else text)


class Conventions:
    """Rival ways to read a column, such as day or month first. Each gives None for a text it can't read."""

    def __init__(self, ways: Mapping[str, Callable[[str], Any]], chosen: str | None) -> None:
        self._ways = {name: way for name, way in ways.items() if chosen in (None, name)}
        self._failed: set[str] = set()
        self._disputes: dict[tuple[str, str], str] = {}

    def observe(self, text: str) -> None:
        values = {name: value for name, way in self._ways.items() if (value := way(text)) is not None}
        if values:
            self._failed |= self._ways.keys() - values.keys()
        for one, other in combinations(values, 2):
            if values[one] != values[other]:
                self._disputes.setdefault((one, other), text)

    def settle(self, column: str, option: str, usual: str | None = None) -> list[str]:
        """Keeps the ways that read every text, or all if none does. Those kept must never disagree."""
        fitting = [name for name in self._ways if name not in self._failed] or list(self._ways)
        if usual in fitting and usual not in self._failed:
            fitting = [usual]
        for pair in combinations(fitting, 2):
            if pair in self._disputes:
                flags = " or ".join(f"{option} {name}" for name in fitting)
                raise InvalidError(
                    f"Column {column!r:.60}: {self._disputes[pair]!r:.60} can be read in several ways, "
                    f"and the other cells don't settle it. Give {flags}."
                )
        self._ways = {name: self._ways[name] for name in fitting}
        return fitting

    def read(self, text: str) -> Any:
        return next((value for way in self._ways.values() if (value := way(text)) is not None), None)
