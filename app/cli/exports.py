"""`nextpick export`."""

import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.terminal import AsJson, open_database, print_json
from app.cli.transfer import steps_shown, working_on_files
from app.domain.lists import MAX_N

if TYPE_CHECKING:
    from app.store.database import Database
    from app.transfer.report import Progress

exports = typer.Typer(help="Write events, items or lists to a file.", no_args_is_help=True)

_ENDINGS = "Ends in .csv, .tsv, .jsonl, .json or .parquet, then .gz if you like; - for standard output."
Target = Annotated[Path, typer.Argument(metavar="FILE", help=_ENDINGS)]
Format = Annotated[str | None, typer.Option("--format", help="In place of the file's ending, such as jsonl.")]
Length = Annotated[int, typer.Option("--n", "-n", min=1, max=MAX_N, help="The length of each list.")]


@exports.command()
def events(file: Target, form: Format = None, as_json: AsJson = False) -> None:
    """Every stored event, in a form that `import events` reads back exactly."""
    from app.transfer.exports import export_events

    _export(lambda database, progress: export_events(database, file, form, progress), file, as_json)


@exports.command()
def items(file: Target, form: Format = None, as_json: AsJson = False) -> None:
    """The catalog, in a form that `import items` reads back exactly."""
    from app.transfer.exports import export_items

    _export(lambda database, progress: export_items(database, file, form, progress), file, as_json)


@exports.command()
def recommendations(
    file: Target,
    n: Length = 10,
    exclude_seen: Annotated[bool, typer.Option(help="Leave out what the user has seen.")] = True,
    form: Format = None,
    as_json: AsJson = False,
) -> None:
    """The top items for every user, as the API would list them."""
    from app.engine.kernels.threads import available_threads
    from app.serving.mirror import open_site
    from app.transfer.list_exports import export_recommendations

    def write(database: "Database", progress: "Progress") -> int:
        site, threads = open_site(database), database.settings.threads or available_threads()
        return export_recommendations(
            site, file, form, progress, n=n, exclude_seen=exclude_seen, threads=threads
        )

    _export(write, file, as_json)


@exports.command()
def similar(file: Target, n: Length = 10, form: Format = None, as_json: AsJson = False) -> None:
    """The most similar items for every item, as the API would list them."""
    from app.serving.mirror import open_site
    from app.transfer.list_exports import export_similar

    _export(
        lambda database, progress: export_similar(open_site(database), file, form, progress, n=n),
        file,
        as_json,
    )


def _export(write: Callable[["Database", "Progress"], int], file: Path, as_json: bool) -> None:
    with working_on_files(), closing(open_database()) as database, steps_shown() as progress:
        rows = write(database, progress)
    if str(file) == "-":
        print(f"Wrote {rows:,} rows.", file=sys.stderr)
    elif as_json:
        print_json({"file": str(file), "rows": rows})
    else:
        print(f"Wrote {rows:,} rows to {file}.")
