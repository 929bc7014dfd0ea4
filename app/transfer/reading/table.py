"""A file as named columns: finding the header, and giving every row its width."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from app.domain.errors import InvalidError
from app.transfer.columns import Layout
from app.transfer.options import FileOptions

#: How far down a header is looked for.
HEAD_ROWS = 100
MAX_COLUMNS = 2000
MAX_LINE = 2**20
#: Rows are handed on in blocks of about this many cells, or characters.
BLOCK_CELLS = 100_000
BLOCK_CHARACTERS = 2**19

Cells = Sequence[Any]


class Reject(NamedTuple):
    line: int
    cause: str
    cells: Cells


@dataclass
class Block:
    #: The line on which each row starts. In a JSON array or a Parquet file, the number of the record.
    lines: Sequence[int]
    rows: Sequence[Cells]
    #: How much of the file has been read, from 0 to 1.
    share: float
    rejects: list[Reject] = field(default_factory=list)


@dataclass(frozen=True)
class Table:
    #: The format, for the report.
    form: str
    names: Sequence[str]
    #: Reads the file from its start, at each call.
    blocks: Callable[[], Iterator[Block]]
    #: Of delimited text, where every cell is a string. Cells of other formats have their own types.
    separator: str | None = None
    #: Whether a text cell may stand for a number: true where people type into cells.
    is_typed_in: bool = False
    header_line: int = 0
    #: A faster way than `blocks`, which may decline: see regular.py.
    load: Callable[..., bool] | None = None


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InvalidError(f"The file has more than {MAX_COLUMNS} columns.")


def head_of(blocks: Iterator[Block], options: FileOptions) -> dict[int, Cells]:
    """The first rows that hold anything, by line."""
    head: dict[int, Cells] = {}
    for block in blocks:
        for line, row in zip(block.lines, block.rows, strict=True):
            if not all(map(is_blank, row)):
                check_width(len(row))
                head[line] = row
            if len(head) >= HEAD_ROWS + (options.header_line or 0):
                return head
    return head


def headed(
    form: str,
    blocks: Callable[[], Iterator[Block]],
    layout: Layout,
    options: FileOptions,
    separator: str | None = None,
) -> Table:
    """The table in a grid of cells, which may have a title above it."""
    head = head_of(blocks(), options)
    if not head:
        raise InvalidError("The file is empty.")
    line = _header_line(head, layout, options) if options.header_line is None else options.header_line
    if line and line not in head:
        raise InvalidError(f"--header-line: line {line} holds no names.")
    header = list(head[line]) if line else [""] * Counter(map(len, head.values())).most_common(1)[0][0]
    names = [f"column {n}" if is_blank(cell) else str(cell).strip() for n, cell in enumerate(header, 1)]
    form += f", header on line {line}" if line else ", no header"
    return Table(
        form, names, lambda: (_shaped(block, line, header) for block in blocks()), separator, True, line
    )


def _header_line(head: dict[int, Cells], layout: Layout, options: FileOptions) -> int:
    given = [layout.given(options).get(name, "") for name in layout.required]
    if all(column.isdecimal() for column in given):
        return _line_above_ids(head, layout, [int(column[:9]) - 1 for column in given])
    # A title or a line of export details, such as "Product,all", may hold a usual name too, but is narrower.
    width = Counter(map(_filled, head.values())).most_common(1)[0][0]
    wide = [line for line, row in head.items() if _filled(row) >= max(width - 1, min(width, 2))]
    return next((line for line in wide if layout.could_head(head[line], options)), wide[0])


def _filled(row: Cells) -> int:
    return sum(not is_blank(cell) for cell in row)


def _line_above_ids(head: dict[int, Cells], layout: Layout, places: Sequence[int]) -> int:
    """With columns given by position, a header shows by a usual name, or as words above numbers."""
    ids = {line: [row[n] for n in places] for line, row in head.items() if 0 <= max(places) < len(row)}
    ids = {line: cells for line, cells in ids.items() if not any(map(is_blank, cells))}
    if not ids:
        return 0
    line, (first, *rest) = next(iter(ids)), ids.values()
    numbered = [all(_has_digits(cell) for cell in cells) for cells in rest]
    words_above_numbers = numbered and all(numbered) and not any(map(_has_digits, first))
    return line if words_above_numbers or any(map(layout.knows, first)) else 0


def _has_digits(cell: Any) -> bool:
    return any(character.isdigit() for character in str(cell))


def _shaped(block: Block, header_line: int, header: list[Any]) -> Block:
    width, rows = len(header), block.rows
    rejects = [reject for reject in block.rejects if reject.line > header_line]
    below = rows and block.lines[0] > header_line
    if below and set(map(len, rows)) == {width} and all(map(any, rows)) and header not in rows:
        return Block(block.lines, rows, block.share, rejects)
    named = max((n for n, cell in enumerate(header, 1) if not is_blank(cell)), default=width)
    lines, kept = [], []
    for line, row in zip(block.lines, rows, strict=True):
        if line <= header_line or all(map(is_blank, row)):
            continue
        if row == header:
            rejects.append(Reject(line, "repeats the header", row))
        elif len(row) < named or (len(row) > width and _filled(row[width:])):
            rejects.append(
                Reject(line, f"has {'more' if len(row) > width else 'fewer'} than {width} cells", row)
            )
        else:
            lines.append(line)
            kept.append(row if len(row) == width else [*row, *[""] * width][:width])
    return Block(lines, kept, block.share, rejects)
