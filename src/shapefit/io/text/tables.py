"""Text tables, read in blocks of whole lines."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice
from typing import BinaryIO

from ..errors import FitError
from .dialect import SPACES, Row, find_separator, split_rows
from .layout import Layout, find_layout
from .numerals import Notation, find_notation
from .rows import RowReader
from .table import MAX_LINE, SAMPLE_ROWS, Batch, Batches, Request, Table

# The first block is always read row by row, so a small file never waits for Arrow to load.
FIRST_BLOCK = 1 << 17
BLOCK = 1 << 20

# In order of preference: numbers are too little language to rank them by.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def open_table(file: BinaryIO, request: Request) -> Table:
    blocks = read_blocks(file, _encoding(file))
    head = next(blocks, "").removeprefix("\ufeff")
    if "\0" in head:
        raise _not_text()
    lines = _lines(head)
    separator = find_separator(lines[:SAMPLE_ROWS])
    sample = list(islice(split_rows(lines, separator), SAMPLE_ROWS))
    layout = find_layout(sample, aligned=separator == SPACES)
    notation = find_notation(
        data_cells(sample, layout), request.decimal, likely="," if separator == ";" else ""
    )
    reader = RowReader(layout, notation, request.skip_invalid)
    return _table(head, blocks, separator, reader, sample, first_line=1)


def open_body(
    blocks: Iterator[str], layout: Layout, skip_invalid: bool, *, nan_ok: bool = False
) -> Table:
    """The rows of numbers below the header of a PLY or PCD file."""
    head = next(blocks, "")
    sample = list(islice(split_rows(_lines(head), SPACES, layout.start), SAMPLE_ROWS))
    reader = RowReader(layout, Notation(), skip_invalid, nan_ok)
    table = _table(head, blocks, SPACES, reader, sample, layout.start)
    table.may_have_totals = False
    return table


def data_cells(sample: Sequence[Row], layout: Layout) -> Iterator[str]:
    """The cells of the numeric columns."""
    for row in sample:
        if row.line >= layout.start and not row.is_comment:
            yield from (row.cells[i] for i in layout.numeric if i < len(row.cells))


def read_blocks(file: BinaryIO, encoding: str) -> Iterator[str]:
    """The rest of the file, cut between lines and outside quotes, with "\\n" for any line end."""
    with io.TextIOWrapper(file, encoding, errors="backslashreplace") as text:
        size = FIRST_BLOCK
        while block := text.read(size):
            parts = [block, _rest_of_line(text)]
            quotes = sum(part.count('"') for part in parts if '"' in part)
            while quotes % 2 and len(parts) < SAMPLE_ROWS:
                parts.append(_rest_of_line(text))
                quotes += parts[-1].count('"')
            yield "".join(parts)
            size = BLOCK


def _table(
    head: str,
    blocks: Iterator[str],
    separator: str,
    reader: RowReader,
    sample: Sequence[Row],
    first_line: int,
) -> Table:
    def read(numbers: Sequence[int], label: int | None) -> Batches:
        with ExitStack() as stack:  # an error must end the threads now, not when it is collected
            parsed: Iterable[tuple[str, tuple[Batch, int] | None]] = []
            if second := next(blocks, ""):
                from .plain_blocks import read_ahead

                ahead = read_ahead(chain([second], blocks), separator, reader, numbers, label)
                parsed = stack.enter_context(closing(ahead))
            line = first_line
            for block, plain in chain([(head, None)], parsed):
                if plain:
                    batch, line_count = plain
                    reader.rows_read += len(batch.numbers)
                else:
                    lines = _lines(block)
                    batch = reader.batch(split_rows(lines, separator, line), numbers, label)
                    line_count = len(lines)
                line += line_count
                yield batch
        reader.finish()

    return reader.table(sample, read)


def _encoding(file: BinaryIO) -> str:
    from charset_normalizer import from_bytes

    head = file.read(FIRST_BLOCK)
    file.seek(0)
    # Cut at a line end and an even length, so that no character is split.
    end = head.rfind(b"\n") if len(head) == FIRST_BLOCK else -1
    whole = head[: end + end % 2] if end > 0 else head
    matches = from_bytes(whole, cp_isolation=_ENCODINGS, threshold=10)
    if not matches:
        raise _not_text()
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def _not_text() -> FitError:
    return FitError(
        "it is neither text (UTF-8, Windows-1252, or UTF-16 with a byte-order mark)"
        " nor XLSX, Parquet, NPY, PLY, PCD, LAS or LAZ"
    )


def _rest_of_line(text: io.TextIOWrapper) -> str:
    rest = text.readline(MAX_LINE + 1)
    _check_length(len(rest))
    return rest


def _lines(block: str) -> list[str]:
    lines = io.StringIO(block).readlines()
    _check_length(max(map(len, lines), default=0))
    return lines


def _check_length(length: int) -> None:
    if length > MAX_LINE:
        raise FitError(f"a line is longer than {MAX_LINE:,} characters; put one point on each line")
