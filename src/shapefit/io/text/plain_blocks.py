"""The fast path for text: Arrow parses the blocks that hold nothing but ordinary rows.

Any doubt sends a block back to `RowReader`, which alone decides what is skipped or refused.
"""

import re
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future
from contextlib import closing

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from ...data.threads import Helpers, thread_count
from ..table import Batch
from .asides import may_mark_a_row
from .dialect import COMMENT, SPACES
from .rows import RowReader

_NEWLINE, _SPACE, _TAB = b"\n \t"
_MOST_THREADS = 4  # more would only wait for the one that decodes the text
_BLOCKS_A_THREAD = 2  # one at work and one waiting


def read_ahead(
    blocks: Iterable[str],
    separator: str,
    reader: RowReader,
    numbers: Sequence[int],
    label: int | None,
) -> Generator[tuple[str, tuple[Batch, int] | None], None, None]:
    """Each block with what `read_plain_block` makes of it, in order, parsed on several threads."""
    threads = min(_MOST_THREADS, thread_count())
    pending: deque[tuple[str, Future[tuple[Batch, int] | None]]] = deque()
    with closing(Helpers(threads)) as pool:
        for block in blocks:
            work = pool.submit(read_plain_block, block, separator, reader, numbers, label)
            pending.append((block, work))
            if len(pending) > _BLOCKS_A_THREAD * threads:
                oldest, work = pending.popleft()
                yield oldest, work.result()
        for block, work in pending:
            yield block, work.result()


def read_plain_block(
    block: str, separator: str, reader: RowReader, numbers: Sequence[int], label: int | None
) -> tuple[Batch, int] | None:
    """The block's rows and its number of lines, or None if it needs a closer look."""
    width = len(reader.layout.names)
    encoded = block.encode()
    if label in numbers or (width > len(numbers) and _may_hide_other_rows(encoded, reader)):
        return None
    data = np.frombuffer(encoded, np.uint8)
    line_count = int(np.count_nonzero(data == _NEWLINE))
    if separator == SPACES:
        data = _single_spaced(data)

    names = [str(column) for column in range(width)]
    types = {names[column]: pa.float64() for column in numbers}
    if label is not None:
        types[names[label]] = pa.dictionary(pa.int32(), pa.string())
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[],
                decimal_point=reader.notation.mark,
            ),
        )
    except pa.ArrowInvalid:
        return None
    # A quote that runs over a line end has joined rows.
    if b'"' in encoded and table.num_rows != line_count + (not block.endswith("\n")):
        return None

    values = np.empty((table.num_rows, len(numbers)))
    start = 0
    for part in table.to_batches():
        for place, column in enumerate(numbers):
            # DLPack, because Arrow's own conversion imports pandas.
            values[start : start + len(part), place] = np.from_dlpack(part[names[column]])
        start += len(part)
    labels, codes = [], None
    if label is not None and table.num_rows:
        cells = table[names[label]].combine_chunks()
        labels = [cell.strip() for cell in cells.dictionary.to_pylist()]
        codes = np.from_dlpack(cells.indices)
    if not all(labels) or not (reader.skip_invalid or reader.nan_ok or np.isfinite(values).all()):
        return None
    return Batch(values, labels, codes), line_count


def _may_hide_other_rows(encoded: bytes, reader: RowReader) -> bool:
    """Whether a column that Arrow does not convert might mark a comment or a summary."""
    if not encoded.translate(None, b"0123456789+-.,; \t\n"):
        return False
    words = set()
    for letters in set(encoded.translate(None, b"0123456789+-.").split(b"\n")):
        line = letters.decode()
        if COMMENT.match(line):
            return True
        words.update(re.split(r'[,;|:="\s]+', line))
    if any(reader.summaries.names_a_feature(word.rstrip("_")) for word in words):
        return True
    # Without its digits, the name of the point "R12" looks like that of a radius.
    suspects = (word.encode() for word in words if may_mark_a_row(word))
    return any(re.search(word + rb"(?![-+]?\d)(?<!\d%b)" % word, encoded) for word in suspects)


def _single_spaced(data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The text with one space between cells, and none at either end of a line."""
    data = np.where(data == _TAB, np.uint8(_SPACE), data) if _TAB in data else data
    # First keep only the last space of each run, and only before a cell; then drop indents.
    for drop_leading in (False, True):
        is_edge = data <= _SPACE
        beside_edge = np.r_[True, is_edge[:-1]] if drop_leading else np.r_[is_edge[1:], True]
        surplus = (data == _SPACE) & beside_edge
        data = data[~surplus] if surplus.any() else data
    return data
