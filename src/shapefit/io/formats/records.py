"""Binary records of a fixed size, and the text headers that describe them in PLY and PCD."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import slices
from ...errors import FitError
from ..table import BATCH_ROWS, MAX_LINE, Columns, Table, array_table, truncated


def read_header(file: BinaryIO, last_word: str) -> list[list[str]]:
    """The words of each line, up to the line that starts with `last_word`."""
    head = file.read(MAX_LINE)
    # Binary data may start with a line feed, so the last line ends just as the first does.
    first_end = re.search(rb"\r*\n|\r|\Z", head)[0]  # type: ignore[index]
    line_end = b"\r" if first_end == b"\r" else b"\n"
    last = re.search(
        rb"(?i)[\r\n][ \t]*%b\b[^%b]*%b" % (last_word.encode(), line_end, line_end), head
    )
    if last is None:
        raise FitError(f"its header has no {last_word} line, so it is truncated or damaged")
    file.seek(last.end())
    lines = head[: last.end() - 1].split(line_end)
    return [line.decode("utf_8_sig", "backslashreplace").split() or [""] for line in lines]


def bytes_left(file: BinaryIO) -> int:
    return max(0, os.fstat(file.fileno()).st_size - file.tell())


def check_count(count: int, size: int, available: int) -> None:
    """Refuse, before anything is allocated, a count of records that the bytes cannot hold."""
    if count <= 0:
        raise FitError("it holds no points")
    if count * size > available:
        raise truncated(count, available // size)


def record_table(file: BinaryIO, names: Sequence[str], record: np.dtype[Any], count: int) -> Table:
    """The `count` records at the file's position."""
    check_count(count, record.itemsize, bytes_left(file))
    records = np.memmap(file, record, "r", file.tell(), count)
    return mapped_table(names, [records[field] for field in record.names or ()])


def mapped_table(names: Sequence[str], columns: Sequence[NDArray[Any]]) -> Table:
    """Columns that are in memory, or mapped into it."""

    def read(wanted: Sequence[int]) -> Iterator[Columns]:
        for rows in slices(len(columns[0]), BATCH_ROWS):
            yield {column: columns[column][rows] for column in wanted}

    return array_table(names, read, dict(enumerate(columns)))
