"""Finding users and items by what someone types. An exact id comes first."""

from typing import Annotated

from pydantic import AfterValidator, Field

from app.domain.fields import check_text
from app.domain.items import MAX_TITLE_LENGTH
from app.engine.vocabulary import Vocabulary
from app.serving.service import Service
from app.store import catalog, names, tables

Words = Annotated[str, Field(max_length=MAX_TITLE_LENGTH), AfterValidator(check_text)]

_MOST_WORDS = 12


def find_users(service: Service, text: str, limit: int) -> list[str]:
    with service.database.read() as connection:
        found = names.containing(connection, tables.users, text.strip(), limit)
    return _exact_first(service.mirror.site.users, text, found, limit)


def find_items(service: Service, text: str, limit: int) -> list[str]:
    with service.database.read() as connection:
        entries, _ = catalog.page(connection, None, limit, " ".join(text.split()[:_MOST_WORDS]))
        by_id = names.containing(connection, tables.items, text.strip(), limit)
    entries.sort(key=lambda entry: (entry["title"] or "").casefold() != text.strip().casefold())
    return _exact_first(
        service.mirror.site.items, text, [entry["item_id"] for entry in entries] + by_id, limit
    )


def _exact_first(known: Vocabulary, text: str, found: list[str], limit: int) -> list[str]:
    exact = [name for name in (text, text.strip()) if name and known.find(name) is not None]
    return list(dict.fromkeys(exact + found))[:limit]
