"""Writing a table as CSV, JSON Lines, JSON or Parquet."""

import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from app.domain.errors import InvalidError
from app.transfer.scratch import Duck, add_columns, connect, few_collections, scratch_folder

_FORMATS = {
    "csv": "FORMAT csv",
    "tsv": "FORMAT csv, DELIMITER '\t'",
    "jsonl": "FORMAT json",
    "ndjson": "FORMAT json",
    "json": "FORMAT json, ARRAY true",
    "parquet": "FORMAT parquet",
}

#: The types of the columns of an export, beside DuckDB's own. A time is given in microseconds, the others as
#: JSON text.
TIME, OBJECT, LIST = "TIME", "OBJECT", "LIST"
_HELD_AS = {TIME: "BIGINT", OBJECT: "VARCHAR", LIST: "VARCHAR"}


class Output:
    """Collects rows. Pass any text of a user's through `texts` first."""

    def __init__(self, duck: Duck, form: str, columns: Mapping[str, str]) -> None:
        self._duck, self._form, self._columns = duck, form, columns
        held = ", ".join(f"{name} {_HELD_AS.get(kind, kind)}" for name, kind in columns.items())
        duck.execute(f"CREATE TABLE output ({held})")
        self.rows = 0

    def texts(self, texts: Sequence[str | None], guard: Callable[[str], str]) -> Sequence[str | None]:
        if self._form not in ("csv", "tsv"):
            return texts
        changed = {text: safe for text in set(texts) if text is not None and (safe := guard(text)) != text}
        return [text if text is None else changed.get(text, text) for text in texts] if changed else texts

    def add(self, *columns: Any) -> None:
        add_columns(self._duck, "output", columns)
        self.rows += len(columns[0])

    def save(self, path: Path, packed: bool) -> None:
        cells = ", ".join(f"{self._cell(name, kind)} AS {name}" for name, kind in self._columns.items())
        options = _FORMATS[self._form] + ", COMPRESSION gzip" * packed
        try:
            self._duck.execute(f"COPY (SELECT {cells} FROM output) TO $path ({options})", {"path": str(path)})
        except duckdb.IOException as error:
            raise InvalidError(f"The file can't be written: {error}") from None

    def _cell(self, name: str, kind: str) -> str:
        if kind == TIME and self._form == "parquet":
            return f"make_timestamp({name})::TIMESTAMPTZ"
        if kind == TIME:
            return f"replace(make_timestamp({name})::VARCHAR, ' ', 'T') || 'Z'"
        if kind in (OBJECT, LIST) and self._form not in ("csv", "tsv"):
            return f"{name}::JSON" + "::VARCHAR[]" * (kind == LIST)
        return name


@contextmanager
def writing(path: Path, form: str | None, columns: Mapping[str, str]) -> Iterator[Output]:
    """The file appears whole, or not at all. `-` is standard output."""
    piped, name = str(path) == "-", path.name.lower()
    form = form or ("csv" if piped else name.removesuffix(".gz").rpartition(".")[2])
    if form not in _FORMATS:
        raise InvalidError(f"The file's ending, or --format, must be one of {', '.join(_FORMATS)}.")
    if name.endswith(".gz") and form == "parquet":
        raise InvalidError("Parquet is packed already, so leave out the .gz.")
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InvalidError(f"{path}: must name a file in a folder that exists, or be - for standard output.")
    with (
        few_collections(),
        scratch_folder() as folder,
        TemporaryDirectory(prefix=".nextpick-", dir=folder if piped else path.resolve().parent) as beside,
        connect(folder) as duck,
    ):
        output, written = Output(duck, form, columns), Path(beside) / "output"
        yield output
        output.save(written, name.endswith(".gz"))
        if piped:
            with written.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
        else:
            written.replace(path.resolve())
