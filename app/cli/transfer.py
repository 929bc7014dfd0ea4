"""`nextpick import`."""

import inspect
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from pydantic import ValidationError

from app.cli.import_report import print_report
from app.cli.terminal import AsJson, open_database, print_json
from app.domain.errors import InvalidError, describe
from app.transfer.options import EventOptions, FileOptions, ItemOptions

if TYPE_CHECKING:
    from app.settings import Settings
    from app.transfer.report import Progress, Report

_Command = TypeVar("_Command", bound=Callable[..., None])

imports = typer.Typer(help="Load events or items from a file.", no_args_is_help=True)

_FORMATS = "CSV, TSV, JSON, JSON Lines, Parquet or xlsx, gzip too; - for standard input."
Input = Annotated[Path, typer.Argument(metavar="FILE", help=_FORMATS)]
Rejects = Annotated[
    Path | None,
    typer.Option(help="Where to write unusable rows. By default NAME.rejects.csv in this folder."),
]


def _metavar(field: str) -> str:
    return field.rpartition("_")[2].upper()


def _with_flags(options: type[FileOptions]) -> Callable[[_Command], _Command]:
    """Gives a command one flag for each field, in place of its `**flags`."""

    def decorate(command: _Command) -> _Command:
        flags = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.default,
                annotation=Annotated[
                    bool if field.annotation is bool else str | None,
                    typer.Option(
                        "--" + name.replace("_", "-"), help=field.description, metavar=_metavar(name)
                    ),
                ],
            )
            for name, field in sorted(options.model_fields.items(), key=lambda pair: "_column" not in pair[0])
        ]
        file, *own, _ = inspect.signature(command).parameters.values()
        command.__signature__ = inspect.Signature([file, *flags, *own])  # type: ignore[attr-defined]
        return command

    return decorate


@imports.command("events")
@_with_flags(EventOptions)
def import_events(file: Input, *, rejects: Rejects = None, as_json: AsJson = False, **flags: Any) -> None:
    """Load events. Columns are found by their usual names, and no event is counted twice."""
    from app.transfer import events

    _import(events.import_events, _checked(EventOptions, flags), file, rejects, as_json)


@imports.command("items")
@_with_flags(ItemOptions)
def import_items(file: Input, *, rejects: Rejects = None, as_json: AsJson = False, **flags: Any) -> None:
    """Load catalog entries. Each row replaces its item's entry, and other columns become attributes."""
    from app.transfer import items

    _import(items.import_items, _checked(ItemOptions, flags), file, rejects, as_json)


def _checked(options: type[FileOptions], flags: dict[str, Any]) -> FileOptions:
    try:
        return options(**flags)
    except ValidationError as error:
        faults = [
            {**fault, "loc": ["--" + str(fault["loc"][0]).replace("_", "-")]} for fault in error.errors()
        ]
        raise InvalidError(describe(faults)) from None


def _import(
    load: Callable[..., "Report"], options: FileOptions, file: Path, rejects: Path | None, as_json: bool
) -> None:
    from app.transfer.rejects import RejectsFile
    from app.transfer.report import ignore

    name = "stdin" if str(file) == "-" else Path(file.name.removesuffix(".gz")).stem
    aside = RejectsFile(rejects or Path(f"{name}.rejects.csv"))
    with (
        working_on_files(),
        _on_disk(file) as path,
        closing(open_database(create=True)) as database,
        closing(aside),
    ):
        try:
            with steps_shown() as progress:
                report = load(database, path, options, progress, ignore if options.dry_run else aside)
        except InvalidError as error:
            raise InvalidError(f"{error}" + f"\nThe rows are in {aside.path}" * bool(aside.path)) from None
    if as_json:
        print_json(report.model_dump() | {"rejects_file": aside.path and str(aside.path)})
    else:
        print_report(report, aside.path)
        if report.stored:
            print(_what_next(database.settings, isinstance(options, EventOptions)))


def _what_next(settings: "Settings", events: bool) -> str:
    place = "" if settings.database_url else f"The site is in {settings.data_dir.absolute()}. "
    if not events:
        return f"{place}A running server shows the items at once."
    if settings.schedule == "off":
        return f"{place}The schedule is off, so train a model with `nextpick train`."
    return f"{place}A running server trains by itself. Without one, use `nextpick train`."


@contextmanager
def working_on_files() -> Iterator[None]:
    """A request to stop unwinds as Ctrl-C does, which removes the scratch files."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except OSError as error:
        raise InvalidError(f"{error.filename or 'The file'}: {error.strerror or error}") from None
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _on_disk(file: Path) -> Iterator[Path]:
    """A file is read more than once, so what comes through a pipe is copied first."""
    from app.transfer.scratch import scratch_folder

    if str(file) != "-" and file.is_file():
        yield file
        return
    with scratch_folder() as folder:
        with (
            sys.stdin.buffer if str(file) == "-" else file.open("rb") as pipe,
            (folder / "input").open("wb") as copy,
        ):
            shutil.copyfileobj(pipe, copy)
        yield folder / "input"


@contextmanager
def steps_shown() -> Iterator["Progress"]:
    """A bar for each step, with its rate and the time left."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    text, bar, share, left = Progress.get_default_columns()
    console = Console(stderr=True)
    with Progress(text, bar, share, TextColumn("{task.fields[rate]}"), left, console=console) as bars:
        steps: dict[str, Any] = {}

        def show(step: str, rows: int, done: float) -> None:
            if step not in steps:
                for task in steps.values():
                    bars.update(task, completed=1)
                steps[step] = bars.add_task(step, total=1, rate="")
            seconds = bars.tasks[steps[step]].elapsed or 0
            rate = f", {rows / seconds:,.0f} a second" if seconds > 0.2 else ""
            bars.update(steps[step], completed=done, rate=f"{rows:,} rows{rate}" if rows else "")

        yield show
