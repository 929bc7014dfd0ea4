"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from app.domain.errors import InvalidError
from app.transfer.columns import Layout
from app.transfer.options import FileOptions
from app.transfer.reading.table import BLOCK_CELLS, Block, Table, head_of, headed

#: A sheet is read into memory whole, which takes up to four times this.
MAX_UNPACKED_BYTES = 220_000_000


def read(path: Path, layout: Layout, options: FileOptions) -> Table:
    try:
        _check_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        name = options.sheet or _the_sheet(book, layout, options)
        if name not in book.sheet_names:
            raise InvalidError(f"--sheet: no such sheet. The workbook has {book.sheet_names!r:.300}.")
        return headed(f"workbook, sheet {name!r}", _blocks(book, name), layout, options)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InvalidError(
            f"The file can't be read as a workbook ({error}). If it is a zip archive, unpack it first."
        ) from None


def _check_size(path: Path) -> None:
    size = path.stat().st_size * 4
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise InvalidError(
            f"The file unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB. Save a workbook of this size as "
            "CSV; unpack a zip archive."
        )


def _the_sheet(book: CalamineWorkbook, layout: Layout, options: FileOptions) -> str:
    """The only one, or the only one with the names of the columns."""
    names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if len(names) > 1:
        heads = {name: head_of(_blocks(book, name)(), options).values() for name in names}
        likeness = {
            name: max(layout.likeness(row, options) for row in rows) for name, rows in heads.items() if rows
        }
        names = [name for name, n in likeness.items() if n >= len(layout.required)] or list(likeness)
    if len(names) > 1:
        raise InvalidError(f"Each of the sheets {names!r:.300} could hold the data. Choose one with --sheet.")
    if not names:
        raise InvalidError("The file is empty.")
    return names[0]


def _blocks(book: CalamineWorkbook, name: str) -> Callable[[], Iterator[Block]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)

    def blocks() -> Iterator[Block]:
        if sheet.start is None or sheet.end is None:
            return
        # The rows leave out empty columns on the left, but positions count them.
        margin: list[object] = [""] * sheet.start[1]
        rows = (
            margin + [cell.value if isinstance(cell, CellError) else cell for cell in row]
            for row in sheet.iter_rows(preserve_errors=True)
        )
        done = 0
        while block := list(islice(rows, 1 + BLOCK_CELLS // (sheet.end[1] + 1))):
            yield Block(
                range(done + 1, done + 1 + len(block)), block, (done + len(block)) / (sheet.end[0] + 1)
            )
            done += len(block)

    return blocks
