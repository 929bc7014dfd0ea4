"""Which column holds what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from app.domain.errors import InvalidError
from app.transfer.options import FileOptions
from app.transfer.spreadsheet import REJECT_COLUMNS

_MAX_NAMES_SHOWN = 20


def _ids(nouns: str, endings: str = "id key no number code uuid") -> str:
    return " ".join(noun + ending for noun in nouns.split() for ending in endings.split())


_USERS = "user customer client visitor member account buyer shopper reviewer reader listener viewer player"
_ITEMS = "item product article movie film artist track song book video game content post anime recipe stock"
_ITEM_IDS = f"{_ids(_ITEMS)} sku skuid asin isbn iid businessid"
_NAMED_ITEMS = "item product article movie film artist track song book video game"


@dataclass(frozen=True)
class Layout:
    """The fields of one kind of file, in the order of an export."""

    #: Each field's usual names, in ranks. A later rank counts only where no column has a name of an earlier.
    usual: Mapping[str, Sequence[str]]
    required: Sequence[str]

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(name for ranks in self.usual.values() for rank in ranks for name in rank.split())

    def knows(self, cell: Any) -> bool:
        return plain(cell) in self._known

    def is_ours(self, names: Sequence[str]) -> bool:
        """Whether the file is an export, or one of unusable rows."""
        return set(self.usual) <= set(names) or set(REJECT_COLUMNS) <= set(names)

    def given(self, options: FileOptions) -> dict[str, str]:
        columns = {field: getattr(options, _option(field)) for field in self.usual}
        return {field: column for field, column in columns.items() if column is not None}

    def likeness(self, row: Sequence[Any], options: FileOptions) -> int:
        """How many cells are names of columns."""
        asked = {plain(column) for column in self.given(options).values() if not column.isdecimal()}
        return len({plain(cell) for cell in row} & (self._known | asked))

    def could_head(self, row: Sequence[Any], options: FileOptions) -> bool:
        """Whether it names every required column that is not given by position."""
        cells, given = set(map(plain, row)), self.given(options)
        return all(
            given[field].isdecimal() or plain(given[field]) in cells
            if field in given
            else not cells.isdisjoint(" ".join(self.usual[field]).split())
            for field in self.required
        )

    def find(self, names: Sequence[str], options: FileOptions) -> dict[str, int]:
        """The position of each field that the file has."""
        given = self.given(options)
        found = {field: _named(field, column, names) for field, column in given.items() if column != "none"}
        if len(set(found.values())) < len(found):
            raise InvalidError(f"One column is given twice among {', '.join(map(flag, found))}.")
        for field in self.usual:
            if field not in given and (place := self._usual(field, names, list(found.values()))) is not None:
                found[field] = place
        if missing := [field for field in self.required if field not in found]:
            raise InvalidError(
                f"Found no column of {' or '.join(missing)} among {_listed(names)}. Give "
                f"{' and '.join(map(flag, missing))}: a name, or a position counted from 1."
            )
        return {field: found[field] for field in self.usual if field in found}

    def _usual(self, field: str, names: Sequence[str], taken: Sequence[int]) -> int | None:
        for rank in self.usual[field]:
            fitting = [n for n, name in enumerate(names) if plain(name) in rank.split() and n not in taken]
            if len(fitting) > 1:
                rivals = _listed([names[place] for place in fitting])
                raise InvalidError(
                    f"Each of the columns {rivals} could be the {field}. Choose with {flag(field)}."
                )
            if fitting:
                return fitting[0]
        return None


EVENTS = Layout(
    {
        "user_id": [f"{_ids(_USERS)} uid", f"{_USERS} username", "sessionid session distinctid anonymousid"],
        "item_id": [_ITEM_IDS, _NAMED_ITEMS],
        "type": ["type eventtype event eventname action actiontype interaction interactiontype feedbacktype"],
        "rating": ["rating ratings stars starrating userrating bookrating", "score"],
        "quantity": ["quantity qty units count plays playcount listencount", "weight"],
        "timestamp": [
            "timestamp ts time date datetime createdat occurredat eventtime eventdate eventtimestamp "
            "unixtime unixreviewtime invoicedate orderdate orderedat purchasedate purchasedat "
            "transactiondate ratedat viewedat playedat watchedat"
        ],
        "event_id": ["eventid"],
        "recommendation_id": ["recommendationid"],
    },
    required=("user_id", "item_id"),
)

ITEMS = Layout(
    {
        "item_id": [f"{_ITEM_IDS} id", _NAMED_ITEMS],
        "title": [f"title name {_ids(_NAMED_ITEMS, 'name title')}", "description"],
        "categories": ["categories category genres genre productcategory categoryname"],
        "attributes": ["attributes"],
        "available": ["available isavailable"],
        "available_until": ["availableuntil"],
    },
    required=("item_id",),
)


def plain(name: Any) -> str:
    """Without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold()) if isinstance(name, str) else ""


def _option(field: str) -> str:
    return {"user_id": "user", "item_id": "item"}.get(field, field) + "_column"


def flag(field: str) -> str:
    return "--" + _option(field).replace("_", "-")


def _named(field: str, column: str, names: Sequence[str]) -> int:
    if column.isdecimal():
        places = [place for place in range(len(names)) if str(place + 1) == column]
    else:
        places = [place for place, name in enumerate(names) if name == column] or [
            place for place, name in enumerate(names) if plain(name) == plain(column)
        ]
    if len(places) != 1:
        cause = "several columns have that name, so give a position" if places else "no such column"
        raise InvalidError(f"{flag(field)} {column!r:.60}: {cause}. The columns are {_listed(names)}.")
    return places[0]


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MAX_NAMES_SHOWN
    return ", ".join(repr(name[:40]) for name in names[:_MAX_NAMES_SHOWN]) + f" and {more} more" * (more > 0)
