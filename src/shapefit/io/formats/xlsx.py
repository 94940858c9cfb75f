"""Excel workbooks, read by openpyxl and then treated like any table of text."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO

import openpyxl

from ..errors import FitError
from .dialect import Row
from .layout import find_layout
from .numerals import find_notation
from .rows import RowReader
from .table import SAMPLE_ROWS, Batches, Request, Table, quoted


def open_table(file: BinaryIO, request: Request) -> Table:
    with warnings.catch_warnings(action="ignore"):  # They are about styles.
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    sheet = _choose_sheet(book.worksheets, request.sheet)
    values = (value for row in islice(_values(sheet), SAMPLE_ROWS) for value in row)
    texts = (value.strip() for value in values if isinstance(value, str))
    notation = find_notation(texts, request.decimal)
    sample = _sample(sheet, notation.mark)
    reader = RowReader(find_layout(sample), notation, request.skip_invalid, line_word="row")

    def read(numbers: Sequence[int], label: int | None) -> Batches:
        rows = _rows(sheet, notation.mark, len(reader.layout.names))
        while some := list(islice(rows, SAMPLE_ROWS)):
            yield reader.batch(some, numbers, label)
        reader.finish()

    return reader.table(sample, read)


def _choose_sheet(sheets: Sequence[Any], wanted: str | None) -> Any:
    if wanted is None:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        matches = [sheet for sheet in visible if _has_table(sheet)] or sheets[:1]
    else:
        matches = [sheet for sheet in sheets if sheet.title.casefold() == wanted.casefold()]
    if len(matches) != 1:
        problem = "it has several tables" if matches else f"it has no sheet {wanted!r}"
        titles = ", ".join(quoted(sheet.title) for sheet in matches or sheets)
        raise FitError(f"{problem}; pass --sheet NAME with one of {titles}")
    return matches[0]


def _has_table(sheet: Any) -> bool:
    try:
        find_layout(_sample(sheet, "."))
    except FitError:
        return False
    return True


def _sample(sheet: Any, mark: str) -> list[Row]:
    """The first rows, padded to one width."""
    rows = list(islice(_rows(sheet, mark), SAMPLE_ROWS))
    width = max((len(row.cells) for row in rows), default=0)
    return [Row(row.line, row.cells + [""] * (width - len(row.cells))) for row in rows]


def _values(sheet: Any, width: int | None = None) -> Iterator[Sequence[object]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
    rows: Iterator[Sequence[object]] = sheet.iter_rows(values_only=True, max_col=width)
    return rows


def _rows(sheet: Any, mark: str, width: int | None = None) -> Iterator[Row]:
    """The rows that are not blank. With a `width`, remarks beside the table are cut off."""
    for number, values in enumerate(_values(sheet, width), 1):
        cells = [_text(value, mark) for value in values]
        if any(cells):
            yield Row(number, cells)


def _text(value: object, mark: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", mark)
    return "" if value is None else str(value).strip()
