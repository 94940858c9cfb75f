"""Turn rows of cells into numbers. This is the one place that judges a row."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...errors import FitError
from ..table import SKIP_ADVICE, Batch, Batches, Table, counted, mention, quoted, truncated
from .asides import Summaries, is_heading, is_pandas_header
from .dialect import MARK_ADVICE, Row
from .layout import Layout, declared_count, is_missing
from .numerals import Notation, is_number


@dataclass(eq=False)
class _Sample(Mapping[int, Array]):
    """The first values of each numeric column. Where names tell the coordinates, none is read."""

    rows: Sequence[Sequence[str]]
    numeric: Sequence[int]
    notation: Notation

    def __getitem__(self, column: int) -> Array:
        return self.notation.columns(self.rows, [column])[:, 0]

    def __contains__(self, column: object) -> bool:
        return column in self.numeric

    def __iter__(self) -> Iterator[int]:
        return iter(self.numeric)

    def __len__(self) -> int:
        return len(self.numeric)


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
    _sample: Sequence[Row] = ()
    summaries: Summaries = field(init=False)
    _summary_lines: list[int] = field(default_factory=list)
    _marked_lines: list[int] = field(default_factory=list)
    _declared_later: int = 0
    _start: int = 0
    _doubtful_line: int | None = None
    _heading: Row | None = None  # a footer if no point follows it, or else another table's header

    def table(
        self, sample: Sequence[Row], read: Callable[[Sequence[int], int | None], Batches]
    ) -> Table:
        """The table that starts with the rows `sample`."""
        layout, self._start = self.layout, self.layout.start
        rows = [row for row in sample if row.line >= layout.start and not row.is_comment]
        self.summaries = Summaries([row.cells for row in rows], layout)
        self._sample = [row for row in rows if row.cells not in self.summaries]
        data = [row.cells for row in self._sample if len(row.cells) > layout.numeric[-1]]
        if rows and not data:
            raise FitError(
                "its rows are results or statistics, or it is transposed; save a point a row"
            )
        is_header = False if any(layout.names) else is_pandas_header(data, self.notation)
        if is_header:
            self._start, data = layout.start + 1, data[1:]
        elif is_header is None:
            self._doubtful_line = layout.start
        numbers = _Sample(data, layout.numeric, self.notation)
        return Table(layout.names, numbers, read, self.notes, marked_columns=layout.marked)

    def batch(self, rows: Iterable[Row], numbers: Sequence[int], label: int | None) -> Batch:
        self.summaries.ignore(label)
        rows = list(rows)
        self._marked_lines += [r.line for r in rows if r.is_comment and self._may_be_named_point(r)]
        rows = [row for row in rows if row.line >= self._start and not row.is_comment]
        values = self.notation.columns([row.cells for row in rows], numbers)
        is_kept, width = np.ones(len(rows), bool), len(self.layout.names)
        are_finite: Any = np.isfinite(values).all(axis=1).tolist()
        for i, (row, is_finite) in enumerate(zip(rows, are_finite, strict=True)):
            is_bare = is_finite and len(row.cells) == width == len(numbers)  # nothing but a point
            if is_bare and row.line != self._doubtful_line and not self._heading:
                continue
            if self._passes_over(row):
                is_kept[i] = False
            elif fault := self._fault(row, () if is_finite else numbers, label):
                self._reject(row, fault, numbers, label)
                values[i] = math.nan
            elif self._heading:
                raise self._another_table(self._heading)
        self.rows_read += int(is_kept.sum())
        labels = [] if label is None else [_cell(r.cells, label) for r in compress(rows, is_kept)]
        return Batch(values[is_kept], labels)

    def count_plain(self, count: int) -> None:
        """Tally rows that a fast path has found to be ordinary points."""
        if count and self._heading:
            raise self._another_table(self._heading)
        self.rows_read += count

    def finish(self) -> None:
        """Check the tallies, after the last row."""
        if self._heading and not self.skip_invalid:
            raise FitError(f"{self._described(self._heading)} is not a point{SKIP_ADVICE}")
        if lines := self._summary_lines:
            self.notes.append(
                f"Left out {counted(len(lines), 'row')} of totals, statistics or results,"
                f" from {self.line_word} {lines[0]}."
            )
        if lines := self._marked_lines:
            self.notes.append(
                f"Left out {counted(len(lines), 'point')} marked as a comment, from"
                f" {self.line_word} {lines[0]}; {MARK_ADVICE}."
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

    def _may_be_named_point(self, comment: Row) -> bool:
        """Under a column of names, "#3,1.5,2" may as well be the point of hole #3."""
        names, numeric = self.layout.names, self.layout.numeric
        if numeric[0] == 0 or len(comment.cells) != len(names):
            return False
        return all(math.isfinite(self.notation.value(comment.cells[i])) for i in numeric)

    def _passes_over(self, row: Row) -> bool:
        """Whether the row is a summary, or the header or count of a further part of the file."""
        if self.layout.declared is not None and (count := declared_count(row)) is not None:
            self._declared_later += count
            return True
        if row.cells == self.layout.header:
            return True
        if row.cells in self.summaries and not _is_all_words(row.cells):
            self._summary_lines.append(row.line)
            return True
        return False

    def _fault(self, row: Row, numbers: Sequence[int], label: int | None) -> str:
        """What is wrong with the row, if anything. `numbers` are the cells still to be checked."""
        cells, names, last = row.cells, self.layout.names, self.layout.numeric[-1]
        # A missing or extra cell moves the others; only a closing note may be absent or split.
        too_long = len(cells) > len(names) and (
            is_number(cells[last + 1]) or (last + 1 == len(names) and any(cells[last + 1 :]))
        )
        if too_long or len(cells) <= last:
            return f" has {counted(len(cells), 'cell')}, but the table has {len(names)} columns"
        for column in numbers:
            cell = _cell(cells, column)
            if not math.isfinite(self.notation.value(cell)) and not (self.nan_ok and _is_nan(cell)):
                return f", {mention(names, column)}: {self.notation.fault(cell)}"
        if label is not None and not _cell(cells, label):
            return f", {mention(names, label)}: the cell is empty"
        if row.line == self._doubtful_line:
            return " numbers the columns, as pandas does; if it is a point, put a header above it"
        return ""

    def _reject(self, row: Row, fault: str, numbers: Sequence[int], label: int | None) -> None:
        """Raise for a row that is no point, unless it is to be skipped or judged later."""
        if is_heading(row.cells, numbers, self.layout):
            self._heading = self._heading or row
        elif not self.skip_invalid:
            advice = SKIP_ADVICE if self._skipping_helps(row, numbers, label) else ""
            raise FitError(f"{self.line_word} {row.line}{fault}{advice}")

    def _skipping_helps(self, bad: Row, numbers: Sequence[int], label: int | None) -> bool:
        """Whether the bad rows are gaps or slips in a sound table, and not a misread of it."""
        # Dropping the numbers in another notation, such as (1.5) for -1.5, would bias the fit.
        cells = (_cell(bad.cells, i) for i in numbers)
        if any(math.isnan(self.notation.value(c)) and is_number(c.strip("()-")) for c in cells):
            return False
        sound = spoiled = 0
        has_heading = False
        for row in self._sample:
            if not self._fault(row, numbers, label):
                if has_heading:
                    return False
                sound += 1
            elif row.cells != self.layout.header:
                has_heading |= is_heading(row.cells, numbers, self.layout)
                spoiled += not any(is_missing(row.cells[i]) for i in numbers if i < len(row.cells))
        return sound > 0 and sound >= spoiled

    def _another_table(self, heading: Row) -> FitError:
        return FitError(
            f"{self._described(heading)} heads another table, as in a measuring machine's report,"
            " and its rows may be results; save the points alone, under one header"
        )

    def _described(self, row: Row) -> str:
        return f"{self.line_word} {row.line} ({quoted(' '.join(filter(None, row.cells)))})"


def _is_all_words(cells: Sequence[str]) -> bool:
    """Such a row is a heading, even if it starts with "X" or "Total"."""
    return sum(cell[:1].isalpha() for cell in cells) > 1 and not any(map(is_number, cells))


def _is_nan(cell: str) -> bool:
    """As C libraries print it, that of Windows included."""
    return cell.lower().lstrip("+-").startswith(("nan", "1.#qnan", "1.#ind"))


def _cell(cells: Sequence[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""
