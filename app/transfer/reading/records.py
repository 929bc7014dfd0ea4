"""JSON Lines, and JSON: an array of objects, alone or as a member of one object."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import IO, Any

import ijson
import orjson

from app.domain.errors import InvalidError
from app.transfer.options import FileOptions
from app.transfer.reading.source import Source, blocks_of_lines
from app.transfer.reading.table import BLOCK_CELLS, MAX_LINE, Block, Reject, Table, check_width

#: The line or number of each record, the record, and the share of the file read. Numbers stay exact.
_Records = Iterator[tuple[int, Any, float]]

#: Also below a comment or a code fence, so that the fault is named as one of JSON.
_START = re.compile(r"(\s*(//|```)[^\r\n]*[\r\n])*\s*(\{|\[\s*[\[\]{])")
_decode = json.JSONDecoder(parse_float=Decimal).decode


def is_json(source: Source) -> bool:
    with source.text() as (file, _):
        return bool(_START.match(file.read(4096)))


def read(source: Source, options: FileOptions) -> Table:
    if _has_a_record_a_line(source):
        form, records, glance = (
            "JSON Lines",
            partial(_lines, source, _decoded),
            partial(_lines, source, _rough),
        )
    else:
        form, records = "JSON", partial(_members, source, _place_of_records(source, options))
        glance = records
    names: dict[str, Any] = {}
    for _, record, _ in glance():
        if isinstance(record, dict) and not record.keys() <= names.keys():
            names |= dict.fromkeys(record)
            check_width(len(names))
    if not names:
        raise InvalidError("The file is empty, or holds no JSON objects.")
    shown = [name.encode(errors="replace").decode() for name in names]
    return Table(form, shown, partial(_blocks, records, list(names)))


def _has_a_record_a_line(source: Source) -> bool:
    """The first line may be damaged, so the second counts too, unless it is part of an array."""
    with source.text() as (file, _):
        lines = [line for _ in range(20) if (line := file.readline(MAX_LINE)).strip()]
    if lines[0].lstrip().startswith("[") or lines[0].rstrip().endswith(("[", "{")):
        return False
    records = [record for record in map(_decoded, lines[:2]) if isinstance(record, dict)]
    if records and len(lines) == 1:
        return not any(
            value and isinstance(value, list) and isinstance(value[0], dict) for value in records[0].values()
        )
    return bool(records)


def _decoded(line: str) -> Any:
    try:
        return _decode(line)
    except (ValueError, ArithmeticError, RecursionError):
        return line.rstrip("\r\n")


def _rough(line: str) -> Any:
    """Faster, but only the names are sure to be exact."""
    try:
        return orjson.loads(line)
    except ValueError:
        return _decoded(line)


def _lines(source: Source, decode: Callable[[str], Any]) -> _Records:
    with source.text() as (file, share):
        read = ((line, at) for lines in blocks_of_lines(file) for at in [share()] for line in lines)
        for number, (line, at) in enumerate(read, 1):
            if line.strip():
                yield number, decode(line), at


class _Utf8:
    """The parser takes only UTF-8 without a byte-order mark."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        return self._file.read(size).encode()


def _parsed(source: Source, parse: Callable[..., Iterator[Any]]) -> _Records:
    number = 0
    try:
        with source.text() as (file, share):
            at = 0.0
            for number, value in enumerate(parse(_Utf8(file), multiple_values=True), 1):
                at = at if number % 1000 else share()
                yield number, value, at
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InvalidError(f"The file is not valid JSON: {cause}") from None


def _place_of_records(source: Source, options: FileOptions) -> str:
    """As a prefix for the parser: the top array, the one list of objects, or objects one after another."""
    tokens = (token for _, token, _ in _parsed(source, ijson.parse))
    first = next(tokens)
    if first[1] == "start_array":
        return "item"
    lists = {
        prefix.removesuffix(".item"): None
        for prefix, kind, _ in chain([first], tokens)
        if kind == "start_map" and prefix.endswith(".item") and ".item." not in prefix
    }
    if options.sheet in lists:
        return f"{options.sheet}.item"
    if len(lists) > 1 or options.sheet:
        raise InvalidError(f"The file holds the lists {list(lists)!r:.300}. Choose one with --sheet.")
    return f"{next(iter(lists))}.item" if lists else ""


def _members(source: Source, prefix: str) -> _Records:
    return _parsed(source, partial(ijson.items, prefix=prefix))


def _blocks(records: Callable[[], _Records], names: list[str]) -> Iterator[Block]:
    lines: list[int] = []
    rows: list[list[Any]] = []
    rejects: list[Reject] = []
    for line, record, share in records():
        if isinstance(record, dict):
            lines.append(line)
            rows.append(list(map(record.get, names)))
        else:
            rejects.append(Reject(line, "is not a valid JSON object", [record]))
        if len(rows) + len(rejects) >= min(2000, BLOCK_CELLS / len(names)):
            yield Block(lines, rows, share, rejects)
            lines, rows, rejects = [], [], []
    yield Block(lines, rows, 1, rejects)
