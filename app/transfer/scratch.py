"""Working space for a file of any size: a private folder, and DuckDB spilling into it."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from app.domain.errors import UnavailableError

Duck = duckdb.DuckDBPyConnection

_MEGABYTES = 400
_SESSION = "SET TimeZone = 'UTC'; SET enable_progress_bar = false"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Never in the data folder, where no trace of an erased user may stay."""
    try:
        with TemporaryDirectory(prefix="nextpick-") as folder:
            yield Path(folder)
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise UnavailableError(
            f"Out of scratch space: {str(error).splitlines()[0]} Point TMPDIR at a disk with more room."
        ) from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # What DuckDB makes of Ctrl-C.
            raise KeyboardInterrupt from None
        raise


@contextmanager
def few_collections() -> Iterator[None]:
    """Millions of short-lived rows hold no cycles, yet looking for them would take a third of the time."""
    before = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def connect(folder: Path, megabytes: int = _MEGABYTES) -> Duck:
    duck = duckdb.connect(
        config={
            "memory_limit": f"{megabytes}MB",
            "temp_directory": str(folder / f"spill-{megabytes}"),
            "threads": 2,  # Each needs its share of the memory.
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
        }
    )
    duck.execute(_SESSION)
    return duck


def materialize(duck: Duck, view: str, query: str, constants: Mapping[str, str]) -> None:
    """The result as a view, with `rowid`. Columns known to be constant take no room, so less is spilled."""
    rest = f"COLUMNS(lambda name: NOT list_contains({list(constants)}::VARCHAR[], name))"
    values = "".join(f", {value} AS {name}" for name, value in constants.items())
    duck.execute(f"CREATE OR REPLACE TABLE {view}_rows AS SELECT {rest} FROM ({query})")
    duck.execute(f"CREATE OR REPLACE VIEW {view} AS SELECT rowid, *{values} FROM {view}_rows")


def add_columns(duck: Duck, table: str, columns: Sequence[Any]) -> None:
    """Each column is an array, or a sequence of plain values."""
    if len(columns[0]):
        arrays = {
            f"c{place}": part if isinstance(part, np.ndarray) else np.array(part, object)
            for place, part in enumerate(columns)
            if place == 0 or part[0] is not None or any(cell is not None for cell in part)
        }
        cells = (name if (name := f"c{place}") in arrays else "NULL" for place in range(len(columns)))
        duck.register("arriving", arrays)
        duck.execute(f"INSERT INTO {table} SELECT {', '.join(cells)} FROM arriving")
        duck.unregister("arriving")


def add_rows(duck: Duck, table: str, rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        add_columns(duck, table, list(zip(*rows, strict=True)))


def batches(duck: Duck, query: str, size: int = 10_000) -> Iterator[list[Any]]:
    """Read through a cursor of its own, so that `duck` is free meanwhile."""
    with duck.cursor() as cursor:
        cursor.execute(_SESSION).execute(query)
        while rows := cursor.fetchmany(size):
            yield rows


def one(duck: Duck, query: str) -> Any:
    return duck.execute(query).fetchall()[0][0]
