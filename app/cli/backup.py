"""A copy of the SQLite database."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.terminal import open_database


def backup(file: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Copy the SQLite database while it is in use. Models can be trained again from it."""
    open_database().back_up(file)
    print(f"Saved {file}. To restore, put it into an empty data folder as nextpick.db.")
