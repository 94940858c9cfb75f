"""Binary records of a fixed size, and the text headers that describe them in PLY and PCD."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..errors import FitError
from .table import BATCH_ROWS, MAX_LINE, Columns, Table, array_table, truncated


def read_header(file: BinaryIO, last_word: str) -> list[list[str]]:
    """The words of each line, up to the line that starts with `last_word`."""
    lines = []
    while file.tell() < MAX_LINE and (line := file.readline(MAX_LINE)):
        lines.append(line.decode(errors="backslashreplace").split() or [""])
        if lines[-1][0] == last_word:
            return lines
    raise FitError(f"its header has no {last_word} line, so it is truncated or damaged")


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
        for start in range(0, len(columns[0]), BATCH_ROWS):
            yield {column: columns[column][start : start + BATCH_ROWS] for column in wanted}

    return array_table(names, read, dict(enumerate(columns)))
