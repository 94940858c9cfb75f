"""Open a text table, and read it block by block."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice

from ...errors import FitError
from ..signatures import FORMATS
from ..table import SAMPLE_ROWS, Batch, Batches, Request, Table
from .blocks import encoding_of, lines_of, read_blocks
from .dialect import SPACES, Row, find_separator, split_rows
from .layout import Layout, find_layout
from .numerals import Notation, find_notation
from .rows import RowReader

_BODY_SAMPLE_ROWS = 100  # a few will do where a header has told the layout
_WORTH_ARROW = 120_000  # characters; fewer are read row by row in less time than Arrow loads


def open_table(file: io.BufferedReader, request: Request) -> Table:
    blocks = read_blocks(file, encoding_of(file))
    head = next(blocks, "").removeprefix("\ufeff")
    if "\0" in head:
        raise FitError(
            "it has NUL bytes, so it is neither text (UTF-16 needs a byte-order mark) nor "
            + ", ".join(known.name for known in FORMATS)
        )
    lines = lines_of(head)
    separator = find_separator(lines[:SAMPLE_ROWS])
    sample = list(islice(split_rows(lines, separator), SAMPLE_ROWS))
    layout = find_layout(sample, aligned=separator == SPACES)
    notation = find_notation(
        _data_cells(sample, layout), request.decimal, likely="," if separator == ";" else ""
    )
    reader = RowReader(layout, notation, request.skip_invalid)

    def read(numbers: Sequence[int], label: int | None) -> Batches:
        return _batches(head, blocks, 1, separator, reader, numbers, label)

    table = reader.table(sample, read)
    table.is_free_form = True
    return table


def open_body(
    blocks: Iterator[str], layout: Layout, skip_invalid: bool, *, nan_ok: bool = False
) -> Table:
    """The rows of numbers below the header of a PLY, PCD or PTX file."""
    head = next(blocks, "")
    sample = list(islice(split_rows(io.StringIO(head), SPACES, layout.start), _BODY_SAMPLE_ROWS))
    reader = RowReader(layout, Notation(), skip_invalid, nan_ok)

    def read(numbers: Sequence[int], label: int | None) -> Batches:
        return _batches(head, blocks, layout.start, SPACES, reader, numbers, label)

    return reader.table(sample, read)


def _data_cells(sample: Sequence[Row], layout: Layout) -> Iterator[str]:
    """The cells of the numeric columns."""
    for row in sample:
        if row.line >= layout.start and not row.is_comment:
            yield from (row.cells[i] for i in layout.numeric if i < len(row.cells))


def _batches(
    head: str,
    blocks: Iterator[str],
    line: int,
    separator: str,
    reader: RowReader,
    numbers: Sequence[int],
    label: int | None,
) -> Batches:
    """Read the start of `head`, which is this `line`, row by row, and offer the rest to Arrow."""
    if len(head) >= _WORTH_ARROW:
        *opening, rest = head.split("\n", reader.layout.start - line + 1)
        if sum(text.count('"') for text in opening) % 2 == 0:
            head, blocks = head.removesuffix(rest), chain([rest], blocks)
    with ExitStack() as stack:  # an error must end the threads now, not when it is collected
        parsed: Iterable[tuple[str, tuple[Batch, int] | None]] = []
        if second := next(filter(None, blocks), ""):
            from .plain_blocks import read_ahead

            ahead = read_ahead(chain([second], blocks), separator, reader, numbers, label)
            parsed = stack.enter_context(closing(ahead))
        for block, plain in chain([(head, None)], parsed):
            if plain:
                batch, line_count = plain
                reader.count_plain(len(batch.numbers))
            else:
                lines = lines_of(block)
                batch = reader.batch(split_rows(lines, separator, line), numbers, label)
                line_count = len(lines)
            line += line_count
            yield batch
    reader.finish()
