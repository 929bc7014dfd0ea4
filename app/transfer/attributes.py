"""Reading an item's cells: categories, yes or no, and attributes with their types."""

import ast
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import orjson

from app.transfer.numbers import Numbers
from app.transfer.options import FileOptions
from app.transfer.reading.table import Table, is_blank
from app.transfer.spreadsheet import MISSING, NO_VALUE

_KINDS = {bool: "yes or no", list: "lists", dict: "objects"} | dict.fromkeys((int, float, Decimal), "numbers")
_WORDS = {"true": True, "false": False, "yes": True, "no": False}
_FLAGS = _WORDS | dict.fromkeys(("1", "1.0", "y", "t"), True) | dict.fromkeys(("0", "0.0", "n", "f"), False)
#: Gaps in a column of numbers. In a column of text they are text: NA is Namibia.
_GAP = re.compile(r"[-–]|-?inf(inity)?|#[a-z/0]+[!?]", re.IGNORECASE)
#: A postcode, a telephone number or a long code, which would not survive as a number.
_CODE = re.compile(r"[+]|0\d|\d{16}|\d+[eE]\d")
_FIGURE = re.compile(r"\W*\d")
_CURRENCY = re.compile(r"^[$€£¥₹]\s*|\s*[$€£¥₹]$")


def yes_or_no(cell: Any) -> bool | None:
    text = "" if cell is None else str(cell).strip().lower()
    if text not in _FLAGS and text not in MISSING:
        raise ValueError("must be true or false, yes or no, 1 or 0")
    return _FLAGS.get(text)


def literal(text: str) -> Any:
    """A list or an object, as JSON or as pandas saves it. Any other text comes back as it is."""
    if text.startswith(("[", "{")):
        with suppress(ValueError):
            return orjson.loads(text)
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            if isinstance(value := ast.literal_eval(text), list | dict):
                return value
    return text


def categories_of(cell: Any, separator: str) -> list[Any]:
    cell = literal(cell.strip()) if isinstance(cell, str) else cell
    if isinstance(cell, str):
        return [part.strip() for part in cell.split(separator) if part.strip()]
    return cell if isinstance(cell, list) else [] if cell is None else [as_text(cell)]


def as_text(cell: Any) -> str:
    """A workbook holds the title 1984 as the number 1984.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def flattened(name: str, value: Any) -> dict[str, Any]:
    """A typed value as attributes. The members of an object become `name.member`."""
    if isinstance(value, dict):
        parts = (flattened(f"{name}.{key}" if name else str(key), part) for key, part in value.items())
        return {key: scalar for part in parts for key, scalar in part.items()}
    if isinstance(value, list):
        return {name: [scalar for scalar in map(_scalar, value) if scalar is not None]}
    return {name: _scalar(value)}


def _scalar(value: Any) -> Any:
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | dict):
        return orjson.dumps(value, default=str, option=orjson.OPT_NON_STR_KEYS).decode()
    if value is None or (isinstance(value, int) and abs(value) < 2**63):
        return value
    return str(value)


class TypedAttribute:
    """A column of JSON or Parquet, whose values keep their own types."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._types: set[type] = set()

    def observe(self, cells: Sequence[Any]) -> None:
        self._types.update(type(cell) for cell in cells if cell is not None)

    def settle(self) -> str:
        return " and ".join(sorted({_KINDS.get(kind, "text") for kind in self._types})) or "empty"

    def reader(self) -> Callable[[Any], dict[str, Any]]:
        """From a cell to its attributes, for one block of rows."""
        return lambda cell: {} if cell is None else flattened(self._name, cell)


class TypedInAttribute:
    """A column of a text file or a workbook. It has one type: the narrowest that fits every cell."""

    def __init__(self, name: str, table: Table, options: FileOptions) -> None:
        self._name = name
        self._numbers = Numbers(table, options)
        self._kinds: set[str] = set()
        self._currencies: set[str] = set()
        self._a_text = ""
        self._kind = "text"

    def observe(self, cells: Sequence[Any]) -> None:
        for cell in dict.fromkeys(cells):
            if isinstance(cell, int | float):
                self._kinds.add(_KINDS[type(cell)])
            elif "text" not in self._kinds or ("numbers" not in self._kinds and _FIGURE.match(str(cell))):
                self._observe_text(str(cell).strip())

    def _observe_text(self, text: str) -> None:
        if _is_gap(text):
            return
        bare = _CURRENCY.sub("", text)
        if not _CODE.match(bare) and self._numbers.fits(bare):
            self._kinds.add("numbers")
            self._numbers.observe(bare)
            self._currencies.update(sign.strip() for sign in _CURRENCY.findall(text))
        elif text.lower() in _WORDS:
            self._kinds.add("yes or no")
        elif isinstance(literal(text), list):
            self._kinds.add("lists")
        else:
            self._kinds.add("text")
            self._a_text = self._a_text or text

    def settle(self) -> str:
        if len(self._currencies) > 1:
            return "text, as it has several currencies"
        if len(self._kinds) == 1:
            [self._kind] = self._kinds
        elif self._kinds == {"numbers", "text"}:
            return f"text, as {self._a_text!r:.40} is not a plain number"
        return self._numbers.settle(self._name) if self._kind == "numbers" else self._kind

    def reader(self) -> Callable[[Any], dict[str, Any]]:
        @lru_cache(None, typed=True)
        def read(cell: Any) -> dict[str, Any]:
            return {} if (value := self._value(cell)) is None else flattened(self._name, value)

        return read

    def _value(self, cell: Any) -> Any:
        if is_blank(cell) or cell in NO_VALUE:
            return None
        if self._kind == "text":
            return as_text(cell).strip()
        if not isinstance(cell, str):
            return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell
        if _is_gap(text := cell.strip()):
            return None
        if self._kind == "numbers":
            return self._numbers.read(_CURRENCY.sub("", text))
        return literal(text) if self._kind == "lists" else _WORDS[text.lower()]


def _is_gap(text: str) -> bool:
    return text.lower() in MISSING or bool(_GAP.fullmatch(text))
