"""The `nextpick` command. Each command parses, calls and prints, and imports what it needs when it runs."""

import sys
from typing import Annotated

import typer

from app.cli import backup, demo, evaluate, exports, lists, models, serve, train, transfer
from app.domain.errors import NextpickError

cli = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
cli.command()(serve.serve)
cli.command()(serve.worker)
cli.command()(demo.demo)
cli.command()(train.train)
cli.command()(models.models)
cli.command()(models.activate)
cli.command()(evaluate.evaluate)
cli.command()(lists.recommend)
cli.command()(lists.similar)
cli.command()(backup.backup)
cli.add_typer(transfer.imports, name="import")
cli.add_typer(exports.exports, name="export")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"Nextpick {version('nextpick')}")
        raise typer.Exit


@cli.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """A self-hosted recommendation service. Settings come from NEXTPICK_* variables or .env."""


def main() -> None:
    try:
        cli()
    except NextpickError as error:
        sys.exit(f"Error: {error}")
