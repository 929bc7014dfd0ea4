"""What the commands share: opening the site, and printing."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import orjson
import typer

from app.domain.errors import InvalidError, describe

if TYPE_CHECKING:
    from rich.progress import Progress

    from app.store.database import Database

_Shape = TypeVar("_Shape")

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def open_database(create: bool = False) -> "Database":
    """The migrated database that the settings name. A command that is run in the wrong folder says so."""
    from app.settings import PREFIX, load_settings
    from app.store.database import Database

    settings = load_settings()
    if (path := Database.missing_file(settings)) and not create:
        raise InvalidError(
            f"There is no site at {path}. Run this in the site's folder, set {PREFIX}DATA_DIR, "
            "or start a site with `nextpick serve` or `nextpick import`."
        )
    return Database.open(settings)


def validated(shape: type[_Shape], **fields: Any) -> _Shape:
    from pydantic import ValidationError

    try:
        return shape(**fields)
    except ValidationError as error:
        raise InvalidError(describe(error.errors())) from None


def print_json(value: Any) -> None:
    print(orjson.dumps(value, option=orjson.OPT_UTC_Z | orjson.OPT_SERIALIZE_NUMPY).decode())


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Cells are shown as plain text: neither markup nor a terminal's control codes take effect."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 400).print(table)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else re.sub("[\x00-\x1f\x7f-\x9f]", " ", str(value))


def progress_bar() -> "Progress":
    """On standard error, so that results can be piped."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    return Progress(*Progress.get_default_columns()[:3], TimeElapsedColumn(), console=Console(stderr=True))
