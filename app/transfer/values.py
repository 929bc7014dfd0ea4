"""Reading the text of a column's cells. A column is surveyed first, as one cell may show how to read all."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import combinations
from typing import Any

from app.domain.errors import InvalidError
from app.domain.events import MAX_MAGNITUDE
from app.domain.fields import check_id, check_type
from app.transfer.options import FileOptions
from app.transfer.reading.table import Table
from app.transfer.spreadsheet import unguarded

#: How programs write a missing number or time. As an id, each is just text.
MISSING = frozenset(("", "na", "n/a", "#n/a", "null", "none", "nat", "\\n"))

_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))([.,]00?)")
#: Stands for an id that is neither text nor an exact number. No real id can be this.
_NOT_AN_ID = "\0"
#: Leads the text of a cell that is a number already. Its point is no evidence of how the others are written.
_NATIVE = "\0"


def text_of(cell: Any) -> str:
    """A cell of a format that has types, as a text file would hold it."""
    if isinstance(cell, str):
        return cell if cell.isascii() else cell.encode(errors="replace").decode()
    return "" if cell is None else str(cell)


class Reading:
    """`observe` every text, `settle`, then `read`, which raises ValueError with the cause."""

    #: SQL for the value of `{text}` where it is plain to see, and NULL where Python must read it.
    shortcut: str | None = None

    def text(self, cell: Any) -> str:
        return text_of(cell)

    def observe(self, text: str) -> None:
        """Needs each distinct text only once."""

    def settle(self, column: str) -> str:
        """How the column will be read, for the report."""
        return "text"

    def read(self, text: str) -> Any:
        raise NotImplementedError


class Ids(Reading):
    def __init__(self, table: Table, is_ours: bool, required: bool = True) -> None:
        self._required = required
        self._guarded = is_ours and table.is_typed_in
        self._exact = is_ours and not table.is_typed_in
        self._other = self._from_fractions = False
        self._endings: set[str] = set()
        self._odd: str | None = None

    def text(self, cell: Any) -> str:
        if isinstance(cell, float) and cell.is_integer():
            self._from_fractions = True
            return str(int(cell)) if abs(cell) < 1e15 else _NOT_AN_ID
        if isinstance(cell, float) and math.isnan(cell):
            return ""
        if isinstance(cell, str):
            return cell if text_of(cell) == cell else _NOT_AN_ID
        return _NOT_AN_ID if isinstance(cell, bool | list | dict) else text_of(cell)

    def observe(self, text: str) -> None:
        if whole := _WHOLE.fullmatch(text):
            self._endings.add(whole[2])
        elif stripped := text.strip():
            self._other = True
            if stripped != text or text.lower() in MISSING or text == "nan":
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
        if not (text if self._exact else text.strip()):
            if self._required:
                raise ValueError("is empty")
            return None
        if self._shortens and (whole := _WHOLE.fullmatch(text)):
            return whole[1]
        return check_id(unguarded(text) if self._guarded else text)


class Types(Reading):
    def __init__(self, guarded: bool) -> None:
        self._guarded = guarded

    def settle(self, column: str) -> str:
        return "names, in any letter case"

    def read(self, text: str) -> str | None:
        return check_type(unguarded(text) if self._guarded else text) if text.strip() else None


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


#: A negative number as accountants write it.
_DEBIT = re.compile(r"\((.+)\)|(.+)-")


def _number_reader(mark: str, grouping: str) -> Callable[[str], int | float | None]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping} '’\xa0\u202f]\d{{3}})+"
    pattern = re.compile(rf"([+\-−]?)(?=[{mark}]?\d)({grouped}|\d{{0,300}})([{mark}]\d*)?([eE][+-]?\d+)?")

    def read(text: str) -> int | float | None:
        if debit := _DEBIT.fullmatch(text):
            text = "-" + (debit[1] or debit[2])
        if not (match := pattern.fullmatch(text)):
            return None
        sign, whole, fraction, exponent = match.groups("")
        digits = ("" if sign in "+" else "-") + (whole if whole.isdecimal() else re.sub(r"\D", "", whole))
        return float(f"{digits}.{fraction[1:]}{exponent}") if fraction or exponent else int(digits[:310])

    return read


_MARKS = {"point": _number_reader(".", ","), "comma": _number_reader(",", ".")}


class Numbers(Reading):
    def __init__(self, table: Table, options: FileOptions) -> None:
        self._marks = Conventions(_MARKS, options.decimal)
        # Semicolons come from countries where 1.234 may be a thousand and more. A workbook may come from any.
        self._usual = None if table.is_typed_in and table.separator in (";", None) else "point"
        self._commas = False

    def text(self, cell: Any) -> str:
        if isinstance(cell, int | float | Decimal) and not isinstance(cell, bool):
            return "" if cell != cell else f"{_NATIVE}{cell}"
        return text_of(cell)

    def fits(self, text: str) -> bool:
        return self._marks.read(text) is not None

    def observe(self, text: str) -> None:
        self._marks.observe(text.strip())
        self._commas |= "," in text

    def settle(self, column: str) -> str:
        marks = self._marks.settle(column, "--decimal", None if self._commas else self._usual)
        return "numbers with a decimal comma" if marks == ["comma"] else "numbers"

    def read(self, text: str) -> int | float | None:
        if text.strip().lower() in MISSING:
            return None
        if text.startswith(_NATIVE):
            with suppress(ValueError):
                return float(text[1:])
        number: int | float | None = self._marks.read(text.strip())
        if number is None:
            raise ValueError("is not a number")
        return number


class Amounts(Numbers):
    """Ratings and quantities."""

    def __init__(self, table: Table, options: FileOptions, scale: tuple[float, float] | None = None) -> None:
        super().__init__(table, options)
        self._low, self._high = scale or (-MAX_MAGNITUDE, MAX_MAGNITUDE)

    def read(self, text: str) -> float | None:
        number = super().read(text)
        if number is not None and not (self._low <= number <= self._high and abs(number) <= MAX_MAGNITUDE):
            raise ValueError(f"must lie within {self._low:g} to {self._high:g}")
        return None if number is None else float(number)
