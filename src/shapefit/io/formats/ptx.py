"""Leica's PTX scans: each a header with its pose, and then a line for each cell of its grid."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import BinaryIO, NamedTuple

import numpy as np

from ...data.arrays import Array
from ...errors import FitError
from ..table import Columns, Request, Table, array_table
from ..text.layout import Layout
from ..text.sections import Sections
from ..text.tables import open_body
from .scans import posed

_NAMES = ["x", "y", "z", "intensity", "red", "green", "blue", "nx", "ny", "nz"]
# The numbers on each line of a header: the grid's columns and rows, the scanner's position and
# its three axes, and a matrix that takes row vectors (x, y, z, 1) to the common frame.
_HEADER_WIDTHS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]


class _Scan(NamedTuple):
    rotation: Array
    translation: Array
    cells: Table


def open_table(file: BinaryIO, request: Request) -> Table:
    scans = _scans(Sections(file), request.skip_invalid)
    first = next(scans, None)
    if first is None:
        raise FitError("it holds no points")
    names = [*first.cells.names, "scan"]
    scan_column = len(names) - 1

    def read(wanted: Sequence[int]) -> Iterator[Columns]:
        stored = sorted({0, 1, 2, *wanted} - {scan_column})
        for number, (rotation, translation, cells) in enumerate(chain([first], scans), 1):
            if stored[-1] >= len(cells.names):
                raise FitError(f"scan {number} has no {names[stored[-1]]}")
            with closing(cells.read(stored, None)) as batches:
                for values, *_ in batches:
                    moved = posed(values.T[:3], rotation, translation, zero_is_no_return=True)
                    columns = dict(zip(stored, [*moved, *values.T[3:]], strict=True))
                    yield columns | {scan_column: np.full(len(values), number)}

    table = array_table(names, read, dict.fromkeys(range(len(names)), np.zeros(0)))
    table.nan_is_no_return = True
    return table


def _scans(sections: Sections, skip_invalid: bool) -> Iterator[_Scan]:
    """Each scan must be read to its end before the next is taken."""
    while True:
        start = sections.line
        lines = "".join(sections.take(len(_HEADER_WIDTHS))).splitlines()
        header = [line.split() for line in lines if line.strip()]
        if not header:
            return
        if [len(numbers) for numbers in header] != _HEADER_WIDTHS:
            raise FitError(f"line {start} does not start the ten lines of a PTX scan's header")
        count, matrix = int(header[0][0]) * int(header[1][0]), np.array(header[-4:], float)
        if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:3, :3]) < 3:
            raise FitError(f"the matrix in the header at line {start} is not a pose")
        if count == 0:
            continue
        start, first_row = sections.line, "".join(sections.take(1))
        names = _NAMES[: max(len("xyz"), len(first_row.split()))]
        layout = Layout(names, range(len(names)), start, declared=count)
        rows = sections.take(count - 1)
        cells = open_body(chain([first_row + next(rows, "")], rows), layout, skip_invalid)
        yield _Scan(matrix[:3, :3].T, matrix[3, :3], cells)
