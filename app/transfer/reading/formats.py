"""Telling formats apart by their content: an upload or a pipe has no name to go by."""

import gzip
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.domain.errors import InvalidError
from app.transfer.columns import Layout
from app.transfer.options import FileOptions
from app.transfer.reading import delimited, parquet, records, workbook
from app.transfer.reading.source import Source
from app.transfer.reading.table import Table

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextmanager
def open_table(path: Path, layout: Layout, options: FileOptions, folder: Path) -> Iterator[Table]:
    """`folder` is for scratch files."""
    source = Source(path, options.encoding)
    try:
        start = source.start(4)
        if start == _PARQUET:
            yield parquet.read(_unpacked(source, folder), folder)
        elif start in _WORKBOOKS:
            yield workbook.read(_unpacked(source, folder), layout, options)
        elif records.is_json(source):
            yield records.read(source, options)
        else:
            yield delimited.read(source, layout, options)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidError(f"The gzip file is damaged or cut short: {error}") from None


def _unpacked(source: Source, folder: Path) -> Path:
    if not source.is_packed:
        return source.path
    with source.binary() as (file, _), (folder / "unpacked").open("wb") as copy:
        shutil.copyfileobj(file, copy)
    return folder / "unpacked"
