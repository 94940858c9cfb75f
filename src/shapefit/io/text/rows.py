"""Turn rows of cells into numbers. This is the one place that judges a row."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import FitError
from .dialect import Row
from .layout import Layout, declared_count
from .numerals import Notation, is_number
from .table import Batch, Batches, Table, counted, mention, truncated

SUMMARY = re.compile(
    r"(grand |sub-?)?totals?|sum(me)?|gesamt|mean|average|avg|median|mittelwert"
    r"|min(imum)?|max(imum)?|count|range|std?\.? ?(dev)?|standard deviation",
    re.IGNORECASE,
)


@dataclass
class RowReader:
    """Reads the rows of one table, in order, and keeps the tallies that span them."""

    layout: Layout
    notation: Notation
    skip_invalid: bool
    nan_ok: bool = False
    line_word: str = "line"
    rows_read: int = 0
    notes: list[str] = field(default_factory=list)
    _declared_later: int = 0
    _summary_lines: list[int] = field(default_factory=list)
    _summary_columns: Sequence[int] = ()
    _doubtful_line: int | None = None

    def table(
        self, sample: Sequence[Row], read: Callable[[Sequence[int], int | None], Batches]
    ) -> Table:
        """The table that starts with the rows `sample`."""
        layout, width = self.layout, len(self.layout.names)
        full = [
            row
            for row in sample
            if row.line >= layout.start
            and not row.is_comment
            and len(row.cells) > layout.numeric[-1]
        ]
        # A column in which "average" is an ordinary value does not mark summary rows.
        self._summary_columns = [
            i
            for i in range(width)
            if i in layout.numeric
            or 2 * sum(_is_summary(row.cells, i) for row in full) <= len(full)
        ]
        data = [row.cells for row in full if not self._is_summary(row.cells)]
        if len(data) > 1 and data[0] == [str(i) for i in range(width)]:
            rest = (cell for cells in data[1:] for cell in cells)
            self._doubtful_line = layout.start if all("." in cell for cell in rest) else None
        values = {
            i: np.array([self.notation.value(cells[i]) for cells in data]) for i in layout.numeric
        }
        return Table(layout.names, values, read, self.notes, may_have_totals=True)

    def batch(self, rows: Iterable[Row], numbers: Sequence[int], label: int | None) -> Batch:
        values, labels = [], []
        # A group may be called "max" or "mean".
        self._summary_columns = [i for i in self._summary_columns if i != label]
        for row in rows:
            if row.line < self.layout.start or row.is_comment:
                continue
            point = [self.notation.value(_cell(row.cells, i)) for i in numbers]
            if (len(row.cells) > len(numbers) or math.isnan(sum(point))) and self._passes_over(row):
                continue
            fault = self._fault(row, point, numbers, label)
            if fault and not self.skip_invalid:
                raise FitError(
                    f"{self.line_word} {row.line}{fault}; --skip-invalid drops such rows"
                )
            values.append([math.nan] * len(numbers) if fault else point)
            if label is not None:
                labels.append(_cell(row.cells, label))
        self.rows_read += len(values)
        return Batch(np.array(values).reshape(-1, len(numbers)), labels)

    def finish(self) -> None:
        """Check the tallies, after the last row."""
        if lines := self._summary_lines:
            self.notes.append(
                f"Left out {counted(len(lines), 'row')} of totals or statistics,"
                f" from {self.line_word} {lines[0]}."
            )
        if self.layout.declared is not None:
            declared = self.layout.declared + self._declared_later
            if self.rows_read < declared:
                raise truncated(declared, self.rows_read)
            if self.rows_read > declared:
                self.notes.append(
                    f"The file declares {counted(declared, 'point')} but holds"
                    f" {self.rows_read:,}; all were read."
                )

    def _passes_over(self, row: Row) -> bool:
        """Whether the row is a summary, or the header or count of a further part of the file."""
        if self.layout.declared is not None and (count := declared_count(row)) is not None:
            self._declared_later += count
            return True
        if self._is_summary(row.cells):
            self._summary_lines.append(row.line)
            return True
        return row.cells == self.layout.header

    def _is_summary(self, cells: Sequence[str]) -> bool:
        return any(_is_summary(cells, i) for i in self._summary_columns)

    def _fault(
        self, row: Row, point: Sequence[float], numbers: Sequence[int], label: int | None
    ) -> str:
        cells, names, last = row.cells, self.layout.names, self.layout.numeric[-1]
        # A missing or extra cell moves the others; only a closing note may be absent or split.
        too_long = len(cells) > len(names) and (
            is_number(cells[last + 1]) or (last + 1 == len(names) and any(cells[last + 1 :]))
        )
        if too_long or len(cells) <= last:
            return f" has {counted(len(cells), 'cell')}, but the table has {len(names)} columns"
        for column, value in zip(numbers, point, strict=True):
            if not math.isfinite(value) and not (self.nan_ok and _is_nan(_cell(cells, column))):
                return f", {mention(names, column)}: {self.notation.fault(_cell(cells, column))}"
        if label is not None and not _cell(cells, label):
            return f", {mention(names, label)}: the cell is empty"
        if row.line == self._doubtful_line:
            return " numbers the columns, as pandas does; if it is a point, write its 0 as 0.0"
        return ""


def _is_nan(cell: str) -> bool:
    return cell.lower().lstrip("+-") == "nan"


def _cell(cells: Sequence[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _is_summary(cells: Sequence[str], column: int) -> bool:
    word = _cell(cells, column).rstrip(":")
    if not SUMMARY.fullmatch(word):
        return False
    # Behind the coordinates, words like "max" are as likely to describe a measured point.
    return not any(cells[:column]) or bool(re.search("total|sum|mean|average", word.lower()))
