"""Text whose header says how many rows each section has, as in PLY and PTX files."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from .blocks import read_blocks

_NEWLINE, _SPACE = b"\n "


class Sections:
    """Hands out the rest of a file, so many rows at a time. Blank lines are not rows."""

    def __init__(self, file: BinaryIO, line: int = 1) -> None:
        self.line = line  # the number of the next line
        self._blocks = read_blocks(file)
        self._data = b""
        self._row_ends = self._row_lines = np.zeros(0, np.intp)
        self._offset = self._row = 0  # how much of the data has been handed out

    def take(self, count: int) -> Iterator[str]:
        """The next `count` rows, or as many as are left, in blocks."""
        while count > 0 and self._has_row():
            rows = min(count, len(self._row_ends) - self._row)
            count, self._row = count - rows, self._row + rows
            start, self._offset = self._offset, self._row_ends[self._row - 1] + 1
            self.line = int(self._row_lines[self._row - 1]) + 1
            yield self._data[start : self._offset].decode()

    def _has_row(self) -> bool:
        while self._row == len(self._row_ends):
            block = next(self._blocks, "")
            if not block:
                return False
            self._data = self._data[self._offset :] + block.removesuffix("\n").encode() + b"\n"
            self._find_rows()
        return True

    def _find_rows(self) -> None:
        data = np.frombuffer(self._data, np.uint8)
        ends = np.flatnonzero(data == _NEWLINE)
        starts = np.r_[0, ends[:-1] + 1]
        is_row = data[starts] > _SPACE
        if not is_row.all():  # some lines are indented or blank
            is_row = np.maximum.reduceat(data, starts) > _SPACE
        self._row_ends, self._row_lines = ends[is_row], self.line + np.flatnonzero(is_row)
        self._offset = self._row = 0
