"""Working space for a file of any size: a private folder, and DuckDB spilling into it."""

import gc
from collections.abc import Iterator, Sequence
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


def add_columns(duck: Duck, table: str, columns: Sequence[Any]) -> None:
    """Each column is an array, or a sequence of plain values."""
    if len(columns[0]):
        arrays = (part if isinstance(part, np.ndarray) else np.array(part, object) for part in columns)
        duck.register("arriving", {f"c{place}": array for place, array in enumerate(arrays)})
        duck.execute(f"INSERT INTO {table} FROM arriving")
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
