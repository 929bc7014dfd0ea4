"""The bytes and the lines of a file, packed with gzip or not."""

import codecs
import gzip
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from app.domain.errors import InvalidError
from app.transfer.reading.table import BLOCK_CHARACTERS, MAX_LINE

_GZIP = b"\x1f\x8b"

#: How much of the file has been read, from 0 to 1.
Share = Callable[[], float]


@dataclass(frozen=True)
class Source:
    path: Path
    encoding: str | None = None

    @property
    def is_packed(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(2) == _GZIP

    @contextmanager
    def binary(self) -> Iterator[tuple[IO[bytes], Share]]:
        size = self.path.stat().st_size or 1
        with self.path.open("rb") as file:
            unpacked = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if self.is_packed else file
            yield unpacked, lambda: file.tell() / size

    def start(self, size: int) -> bytes:
        with self.binary() as (file, _):
            return file.read(size)

    @contextmanager
    def text(self) -> Iterator[tuple[IO[str], Share]]:
        marked = "utf-16" if self.start(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        encoding = marked if self.encoding in (None, "utf-8") else self.encoding
        try:
            with self.binary() as (file, share), io.TextIOWrapper(file, encoding, newline="") as text:
                yield text, share
        except UnicodeError as error:
            raise InvalidError(
                f"The file is not {self.encoding or 'UTF-8'} text{_near(error)}. Name its encoding with "
                "--encoding, such as cp1252 for a Western spreadsheet."
            ) from None


def _near(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    return f" (near {bytes(error.object[max(0, error.start - 20) : error.end + 10])!r})".replace(" b", " ", 1)


def blocks_of_lines(file: IO[str]) -> Iterator[list[str]]:
    """Whole lines with their ends, never holding more of an overlong one than it takes to tell."""
    while text := file.read(BLOCK_CHARACTERS):
        lines = io.StringIO(text + file.readline(MAX_LINE + 1), newline="").readlines()
        if len(lines[-1]) > MAX_LINE:
            raise InvalidError(f"A line is longer than {MAX_LINE:,} characters, so this is not a table.")
        yield lines
