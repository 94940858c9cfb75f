"""Gather a table's batches into one array, leaving out and counting the rows that are no points."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress, count

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.duplicates import distinct
from ..errors import FitError
from .table import SAMPLE_ROWS, SKIP_ADVICE, Batch, Table, as_seen, counted, mention

_FEWEST_SUMMED = 4  # the three other corners of a unit square add up to its last
_TOTAL_ROUNDING = 1e-4  # a spreadsheet adds the values that it holds, and saves them rounded
_MOST_VERTICES_A_FACE = 4  # a mesh has about two triangles, or one quadrilateral, for each vertex
_FEWEST_FACES = 4  # of a tetrahedron


class Gatherer:
    def __init__(self, table: Table, columns: Sequence[int], skip_invalid: bool) -> None:
        self._table, self._columns, self._skip_invalid = table, columns, skip_invalid
        # A bytearray grows in place, where joining arrays would need twice the memory.
        self._values, self._groups = bytearray(), bytearray()
        numbers: dict[object, int] = defaultdict(count().__next__)  # of the labels
        self._numbers = numbers
        # People type the labels of a free-form table, and programs store those of the others.
        spelling = as_seen if table.is_free_form else lambda label: label
        self._number_of = functools.cache(lambda label: numbers[spelling(label)])
        self._rows = self._dropped = 0

    def add(self, batch: Batch) -> None:
        values, labels, codes = batch
        finite = np.isfinite(values)
        if not finite.all():
            keep = np.logical_and.reduce(list(finite.T))  # several times as fast as along the rows
            if not (self._skip_invalid or self._table.nan_is_no_return):
                raise self._missing_value(batch, SKIP_ADVICE if self._rows or keep.any() else "")
            labels = labels if codes is None else [labels[code] for code in codes.tolist()]
            values, labels, codes = values.compress(keep, 0), [*compress(labels, keep)], None
        self._rows += len(batch.numbers)
        self._dropped += len(batch.numbers) - len(values)
        self._values += np.ascontiguousarray(values).data
        groups = np.fromiter(map(self._number_of, labels), np.int64)
        self._groups += (groups if codes is None else groups[codes]).data

    def finish(self) -> tuple[Array, NDArray[np.int64], list[object]]:
        """The rows, the number of each one's label if they have any, and the labels."""
        table = self._table
        values = np.frombuffer(self._values).reshape(-1, len(self._columns))
        groups, labels = np.frombuffer(self._groups, np.int64), list(self._numbers)
        if table.is_free_form and _ends_with_total(values):
            if not self._skip_invalid:
                raise FitError(
                    "the last row is the sum of the others, like a totals row; --skip-invalid"
                    " drops it, and if it is a point, move it up"
                )
            values, groups = values[:-1], groups[:-1]
            labels = labels[: groups.max(initial=-1) + 1]
            self._dropped += 1
        if table.is_free_form and (faces := _count_of_faces(values)):
            raise FitError(
                f"its last {faces:,} rows number the rows above them, like the faces of a mesh;"
                " save the points alone, or the mesh as PLY, OBJ or STL"
            )
        if not len(values):
            valid = " that are valid" if self._dropped else ""
            raise FitError(
                " ".join([f"it holds no points{valid}" + "." * bool(table.notes), *table.notes])
            )
        if self._dropped:
            table.notes.append(
                f"Left out {counted(self._dropped, 'cell')} with no return."
                if table.nan_is_no_return
                else f"Skipped {counted(self._dropped, 'invalid row')}."
            )
        if table.vertex_columns:
            vertices = values[:, [self._columns.index(column) for column in table.vertex_columns]]
            rows, _ = distinct(np.c_[vertices, groups] if labels else vertices)
            values, groups = values[rows], groups[rows] if labels else groups
        return values, groups, labels

    def _missing_value(self, batch: Batch, advice: str) -> FitError:
        finite = np.isfinite(batch.numbers)
        row, place = np.argwhere(~finite)[0]
        column = mention(self._table.names, self._columns[place])
        if batch.labels and not finite[row].any():
            column += " or its label"
        return FitError(
            f"point {self._rows + row + 1}, {column}: the value is missing or not finite{advice}"
        )


def _count_of_faces(values: Array) -> int:
    """How many of the last rows hold nothing but the numbers of the points above, up to the last.

    That is how the many text formats for meshes list their faces, whatever their headers.
    """
    if values.shape[1] < 3 or (values[-_FEWEST_FACES:] % 1).any():
        return 0
    if not (values[:SAMPLE_ROWS] % 1).any():  # such as pixels
        return 0
    vertices = int(np.flatnonzero((values % 1).any(axis=1))[-1]) + 1
    faces = np.abs(values[vertices:])  # a sign may mark the end of a face
    # The numbers start at 0 or 1, and a line of counts may have been taken for a point.
    is_complete = vertices - 2 <= faces.max() <= vertices
    return len(faces) if is_complete and _MOST_VERTICES_A_FACE * len(faces) >= vertices else 0


def _ends_with_total(values: Array) -> bool:
    if len(values) <= _FEWEST_SUMMED:
        return False
    last, others = values[-1], values[:-1]
    with np.errstate(over="ignore", invalid="ignore"):
        slack = _TOTAL_ROUNDING * (np.abs(last) + np.abs(others[:SAMPLE_ROWS]).max(axis=0))
        return all(abs(others[:, i].sum() - last[i]) <= slack[i] for i in range(len(last)))
