"""Open a text table, and read it block by block."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, islice, repeat
from typing import NamedTuple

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


class _Rest(NamedTuple):
    """The end of a block, and the number of its first line."""

    text: str
    line: int


def open_table(file: io.BufferedReader, request: Request) -> Table:
    blocks = read_blocks(file, encoding_of(file))
    head = next(blocks, "")
    if "\0" in head:
        raise FitError(
            "it has NUL bytes, so it is neither text (UTF-16 needs a byte-order mark) nor "
            + ", ".join(known.name for known in FORMATS)
        )
    separator = find_separator(lines_of(head)[:SAMPLE_ROWS])
    sample, rest = _opening(head, separator, 1, SAMPLE_ROWS)
    layout = find_layout(sample, aligned=separator == SPACES)
    notation = find_notation(
        _data_cells(sample, layout), request.decimal, likely="," if separator == ";" else ""
    )
    reader = RowReader(layout, notation, request.skip_invalid)
    table = reader.table(sample, partial(_batches, sample, rest, blocks, separator, reader))
    table.is_free_form = True
    return table


def open_body(
    blocks: Iterator[str], layout: Layout, skip_invalid: bool, *, nan_ok: bool = False
) -> Table:
    """The rows of numbers below the header of a PLY, PCD or PTX file."""
    sample, rest = _opening(next(blocks, ""), SPACES, layout.start, _BODY_SAMPLE_ROWS)
    reader = RowReader(layout, Notation(), skip_invalid, nan_ok)
    return reader.table(sample, partial(_batches, sample, rest, blocks, SPACES, reader))


def _opening(block: str, separator: str, line: int, count: int) -> tuple[list[Row], _Rest]:
    """The first `count` rows of a block that starts at this `line`, and what they leave of it."""
    text = io.StringIO(block)
    rows = list(islice(split_rows(text, separator, line), count))
    return rows, _Rest(block[text.tell() :], line + block.count("\n", 0, text.tell()))


def _data_cells(sample: Sequence[Row], layout: Layout) -> list[str]:
    """The cells of the numeric columns."""
    rows = [row.cells for row in sample if row.line >= layout.start and not row.is_comment]
    return [cells[i] for cells in rows for i in layout.numeric if i < len(cells)]


def _batches(
    sample: Sequence[Row],
    rest: _Rest,
    blocks: Iterator[str],
    separator: str,
    reader: RowReader,
    numbers: Sequence[int],
    label: int | None,
) -> Batches:
    """Read the rows of the sample, and offer the text after them to Arrow if there is enough."""
    yield reader.batch(sample, numbers, label)
    second, line = next(blocks, ""), rest.line
    with ExitStack() as stack:  # an error must end the threads now, not when it is collected
        texts = filter(None, chain([rest.text, second], blocks))
        parsed: Iterable[tuple[str, tuple[Batch, int] | None]] = zip(texts, repeat(None))
        if second or len(rest.text) >= _WORTH_ARROW:
            from .plain_blocks import read_ahead

            ahead = read_ahead(texts, separator, reader, numbers, label)
            parsed = stack.enter_context(closing(ahead))
        for block, plain in parsed:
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
