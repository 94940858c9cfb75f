"""Excel workbooks, read by calamine and then judged like any table of text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from ...errors import FitError
from ..table import SAMPLE_ROWS, Batch, Batches, Request, Table, counted, quoted
from ..text.asides import may_mark_a_row
from ..text.dialect import Row
from ..text.layout import find_layout
from ..text.numerals import find_notation
from ..text.rows import RowReader
from .xlsx_markup import Markup, SheetFacts, cell_name

_BATCH_ROWS = 200  # few, since one odd row sends its whole batch down the slow path


class _Sheet(NamedTuple):
    name: str
    cells: list[list[Any]]  # from A1
    facts: SheetFacts


def open_table(file: BinaryIO, request: Request) -> Table:
    sheet = _chosen_sheet(file, request.sheet)
    values = chain.from_iterable(sheet.cells[:SAMPLE_ROWS])
    texts = [value.strip() for value in values if isinstance(value, str)]
    notation = find_notation(texts, request.decimal)
    sample = _sample(sheet, notation.mark)
    reader = RowReader(find_layout(sample), notation, request.skip_invalid, line_word="row")

    def read(numbers: Sequence[int], label: int | None) -> Batches:
        _check_formulas(sheet, reader.layout.start, {*numbers, label})
        # The first row of data goes by itself, since it may yet turn out to be a header.
        first, width = reader.layout.start - 1, len(reader.layout.names)
        starts = [first, *range(first + 1, len(sheet.cells), _BATCH_ROWS)]
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            cells = sheet.cells[start:stop]
            if start > first and (batch := _plain_batch(cells, reader, numbers, label)):
                reader.count_plain(len(cells))
                yield batch
            else:
                yield reader.batch(_rows(cells, notation.mark, start + 1, width), numbers, label)
        reader.finish()
        hidden = [row for row in sheet.facts.hidden_rows if first < row <= len(sheet.cells)]
        if count := sum(any(sheet.cells[row - 1][i] != "" for i in numbers) for row in hidden):
            reader.notes.append(f"Read {counted(count, 'hidden row')} with the rest.")

    table = reader.table(sample, read)
    table.is_free_form = True
    return table


def _chosen_sheet(file: BinaryIO, wanted: str | None) -> _Sheet:
    markup = Markup(file)
    file.seek(0)
    book = CalamineWorkbook.from_filelike(file)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        names = [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]
        if not names:
            raise _needs_sheet(f"it has no sheet {wanted!r}", (sheet.name for sheet in sheets))
    candidates = [_read_sheet(book, markup, name) for name in names or [sheets[0].name]]
    tables = list(filter(_has_table, candidates)) if len(candidates) > 1 else []
    if len(tables) > 1:
        raise _needs_sheet("it has several tables", (sheet.name for sheet in tables))
    return (tables or candidates)[0]


def _needs_sheet(problem: str, names: Iterable[str]) -> FitError:
    return FitError(f"{problem}; pass --sheet NAME with one of {', '.join(map(quoted, names))}")


def _read_sheet(book: CalamineWorkbook, markup: Markup, name: str) -> _Sheet:
    facts = markup.facts(name)
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    cells: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # A formula with no value stands for a number, so that its column is not overlooked.
    for row, column in facts.uncalculated:
        cells.extend([] for _ in range(row - len(cells)))
        cells[row - 1].extend([""] * (column + 1 - len(cells[row - 1])))
        cells[row - 1][column] = 0.0
    if facts.uncalculated:
        width = max(map(len, cells))
        cells = [row + [""] * (width - len(row)) for row in cells]
    return _Sheet(name, cells, facts)


def _check_formulas(sheet: _Sheet, first_row: int, used: set[int | None]) -> None:
    for row, column in sheet.facts.uncalculated:
        if row >= first_row and column in used:
            raise FitError(
                f"the formula in {cell_name(row, column)} has never been calculated;"
                " open the workbook in a spreadsheet program, recalculate it and save it"
            )


def _has_table(sheet: _Sheet) -> bool:
    try:
        find_layout(_sample(sheet, "."))
    except FitError:
        return False
    return True


def _sample(sheet: _Sheet, mark: str) -> list[Row]:
    """The first rows, cut to the width that they use."""
    rows = list(islice(_rows(sheet.cells, mark), SAMPLE_ROWS))
    columns = zip(*(row.cells for row in rows), strict=True)
    width = max((i + 1 for i, column in enumerate(columns) if any(column)), default=0)
    return [Row(row.line, row.cells[:width]) for row in rows]


def _plain_batch(
    cells: Sequence[Sequence[Any]], reader: RowReader, numbers: Sequence[int], label: int | None
) -> Batch | None:
    """The rows, if all are ordinary points; any doubt leaves them to the `RowReader`."""
    columns = list(zip(*cells, strict=True))[: len(reader.layout.names)]
    if any(set(map(type, columns[i])) != {float} for i in numbers):
        return None
    others = (column for i, column in enumerate(columns) if i not in numbers and i != label)
    words = {cell.strip(" :=") for cell in chain.from_iterable(others) if isinstance(cell, str)}
    labels = [] if label is None else [_text(cell, reader.notation.mark) for cell in columns[label]]
    is_marked = any(may_mark_a_row(w) or reader.summaries.names_a_feature(w) for w in words)
    if is_marked or not all(labels):
        return None
    return Batch(np.array([columns[i] for i in numbers]).T, labels)


def _rows(
    cells: Iterable[Sequence[Any]], mark: str, first: int = 1, width: int | None = None
) -> Iterator[Row]:
    """The rows that are not blank. With a `width`, remarks beside the table are cut off."""
    for number, values in enumerate(cells, first):
        texts = [_text(value, mark) for value in values[:width]]
        if any(texts):
            yield Row(number, texts)


def _text(value: object, mark: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    return value.value if isinstance(value, CellError) else str(value).strip()
