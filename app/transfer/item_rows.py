"""From a table to checked items. It stores nothing."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from app.domain.errors import InvalidError, describe
from app.domain.fields import from_microseconds
from app.domain.items import Entry, Item
from app.transfer.attributes import (
    TypedAttribute,
    TypedInAttribute,
    as_text,
    categories_of,
    flattened,
    literal,
    yes_or_no,
)
from app.transfer.columns import EVENTS, ITEMS, plain
from app.transfer.options import ItemOptions
from app.transfer.reading.table import Cells, Reject, Table, is_blank
from app.transfer.report import Column, Progress
from app.transfer.spreadsheet import NO_VALUE, REJECT_COLUMNS, unguarded
from app.transfer.times import Times
from app.transfer.values import Ids, Reading

_TOTALS = ("total", "totals", "grandtotal", "sum")


def _names_users(column: str) -> bool:
    return plain(column) in " ".join(EVENTS.usual["user_id"]).split()


class ItemRows:
    def __init__(self, table: Table, options: ItemOptions) -> None:
        self._table, self._separator = table, options.category_separator or "|"
        self._places = ITEMS.find(table.names, options)
        self._is_ours = ITEMS.is_ours(table.names)
        readings = {"item_id": Ids(table, self._is_ours), "available_until": Times(options)}
        self._readings: dict[str, Reading] = {
            name: readings[name] for name in readings if name in self._places
        }
        others = {
            place: name
            for place, name in enumerate(table.names)
            if place not in self._places.values() and name not in REJECT_COLUMNS and not _names_users(name)
        }
        if twice := [name for name, count in Counter(others.values()).items() if count > 1]:
            raise InvalidError(
                f"Two columns are named {twice[0]!r:.60}. Rename one: each becomes an attribute."
            )
        self._attributes = {
            place: TypedInAttribute(name, table, options) if table.is_typed_in else TypedAttribute(name)
            for place, name in others.items()
        }

    def survey(self, progress: Progress) -> list[Column]:
        """Reads the file once, to settle how each column is read."""
        done, id_place = 0, self._places["item_id"]
        for block in self._table.blocks():
            rows = [row for row in block.rows if not is_blank(row[id_place])]
            for field, reading in self._readings.items():
                for text in dict.fromkeys(reading.text(row[self._places[field]]) for row in rows):
                    reading.observe(text)
            for place, attribute in self._attributes.items():
                attribute.observe([row[place] for row in rows])
            done += len(block.rows)
            progress("Reading", done, block.share)
        return [self._settled(place, name) for place, name in enumerate(self._table.names)]

    def _settled(self, place: int, name: str) -> Column:
        if attribute := self._attributes.get(place):
            return Column(name=name, field="attribute", reading=attribute.settle())
        field = next((field for field, at in self._places.items() if at == place), None)
        if field in self._readings:
            return Column(name=name, field=field, reading=self._readings[field].settle(name))
        if field is None:
            why = "left out: erasure could not reach users' ids here; rename it to keep it"
            return Column(name=name, field=None, reading=why if _names_users(name) else "")
        hows = {
            "title": "text",
            "categories": f"a list, or names separated by {self._separator!r}",
            "attributes": "JSON objects",
            "available": "yes or no",
        }
        return Column(name=name, field=field, reading=hows[field])

    def blocks(self) -> Iterator[tuple[list[Entry], list[Reject], float]]:
        """The entries and the unusable rows of each block, and the share of the file read."""
        for block in self._table.blocks():
            entries, rejects = [], list(block.rejects)
            readers = {place: attribute.reader() for place, attribute in self._attributes.items()}
            for line, row in zip(block.lines, block.rows, strict=True):
                try:
                    fields = self._fields(row)
                    for place, read in readers.items():
                        fields["attributes"] |= read(row[place])
                    entries.append(Item.model_validate(fields).entry())
                except ValidationError as error:
                    rejects.append(Reject(line, describe(error.errors()[:1]), row))
                except ValueError as error:
                    rejects.append(Reject(line, str(error), row))
            yield entries, sorted(rejects, key=lambda reject: reject.line), block.share

    def _fields(self, row: Cells) -> dict[str, Any]:
        fields = {}
        for field, place in self._places.items():
            try:
                if (value := self._value(field, row[place])) is not None:
                    fields[field] = value
            except ValueError as error:
                raise ValueError(f"{field}: {error}") from None
        if fields.keys() == {"item_id"} < self._places.keys() and plain(fields["item_id"]) in _TOTALS:
            raise ValueError("looks like a row of totals")
        return {"attributes": {}} | fields

    def _value(self, field: str, cell: Any) -> Any:
        if reading := self._readings.get(field):
            value = reading.read(reading.text(cell))
            return from_microseconds(value) if isinstance(value, int) else value
        if field == "title" and isinstance(cell, str) and self._is_ours:
            return cell if not self._table.is_typed_in else unguarded(cell) if cell else None
        if is_blank(cell) or (self._table.is_typed_in and cell in NO_VALUE and field != "available"):
            return None
        if field == "title":
            return cell if isinstance(cell, list | dict) else as_text(cell).strip()
        if field == "categories":
            return categories_of(cell, self._separator)
        if field == "available":
            return yes_or_no(cell)
        if not isinstance(attributes := literal(cell.strip()) if isinstance(cell, str) else cell, dict):
            raise ValueError("must be a JSON object; or give --attributes-column none")
        return flattened("", attributes)
