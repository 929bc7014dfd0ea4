"""Items as the pages show them."""

import zlib
from dataclasses import dataclass
from typing import Any

from app.serving.site import Site

_COLOURS = 6


@dataclass(frozen=True)
class Card:
    id: str
    #: The catalog's, if it has one.
    entry: dict[str, Any] | None

    @property
    def title(self) -> str:
        return (self.entry and (self.entry["title"] or "").strip()) or self.id

    @property
    def categories(self) -> list[str]:
        return self.entry["categories"] if self.entry else []

    @property
    def price(self) -> str | None:
        price = self.entry and self.entry["attributes"].get("price")
        return f"{price:,.2f}" if type(price) in (int, float) else None

    @property
    def initials(self) -> str:
        return "".join(word[0] for word in self.title.split() if word[0].isalnum())[:2].upper()

    @property
    def colour(self) -> int:
        """The same throughout a category."""
        return zlib.crc32(next(iter(self.categories), self.id).encode()) % _COLOURS


@dataclass(frozen=True)
class Cards:
    """Templates look an item up by its id."""

    site: Site

    def __call__(self, item_id: str) -> Card:
        item = self.site.items.find(item_id)
        return Card(item_id, None if item is None else self.site.catalog.entry(item))
