"""The usual spellings of numbers."""

import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from app.domain.events import MAX_MAGNITUDE
from app.transfer.options import FileOptions
from app.transfer.reading.table import Table
from app.transfer.spreadsheet import MISSING
from app.transfer.values import Conventions, Reading

#: Leads the text of a cell that is a number already. Its point is no evidence of how the others are written.
_NATIVE = "\0"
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
        is_number = type(cell) in (int, float, Decimal) and cell == cell
        return f"{_NATIVE}{cell}" if is_number else super().text(cell)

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
