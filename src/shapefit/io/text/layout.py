"""Find the table among a file's first rows: its header, where it starts and what holds numbers."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import FitError
from .. import headers
from ..table import SAMPLE_ROWS, poll, quoted
from .dialect import MARK_ADVICE, Row
from .numerals import is_number

_MISSING = re.compile(r"[-+]?(nan|inf|infinity)|na|n/a|null|none|#.+|", re.IGNORECASE)
_CLOSES_A_LIST = re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?[])>}]+[,;]?")
# Degrees, or a fraction with a unit or a hemisphere. Dates, and names such as 12a, are neither.
_DEGREES, _WITH_UNIT = r"([.,]\d+)?[°º].*|(:\d\d){2}[.,]\d+[NSEW]?", r"[.,]\d+ ?[a-zA-Zµ'\"]{1,2}"
_MARKED = re.compile(rf"[-+NSEW]? ?\d+({_DEGREES}|{_WITH_UNIT})")
_WITHOUT_DIGITS = str.maketrans("", "", string.digits)
_MOST_DETAILS = 100  # rows above a header; one further down heads a later part of the file


@dataclass(frozen=True)
class Layout:
    """`start` is the line of the first data row; `declared` is the count on a line above it."""

    names: Sequence[str]
    numeric: Sequence[int]
    start: int
    header: Sequence[str] = ()
    declared: int | None = None
    is_aligned: bool = False  # whether the cells were split at every space
    marked: Sequence[int] = ()  # columns of numbers that a unit or other marks make text


def find_layout(rows: Sequence[Row], *, aligned: bool = False) -> Layout:
    """The layout of the table in `rows`. If `aligned`, they were split at every space."""
    data = [row.cells for row in poll(rows, _may_be_point)]
    if not data:
        raise _no_table(rows)
    # The later rows go first, so that a tie is not won by details above the table.
    width = Counter(map(len, reversed(data))).most_common(1)[0][0]
    data = [cells for cells in data if len(cells) == width]
    numeric = [i for i, cells in enumerate(zip(*data, strict=True)) if _holds_numbers(cells)]
    for last in (data[0][i + 1] for i in numeric if i + 1 < width):
        if _CLOSES_A_LIST.fullmatch(last) and not any(map(_names_axes, rows[:_MOST_DETAILS])):
            raise FitError(f"its numbers are in brackets, as in {quoted(last)}; remove them")

    first = _first_data_row(rows, width, numeric, _usual_stem(data))
    above = rows[:first]
    header = _header(above, width, numeric, aligned)
    if header and not header.is_comment:
        below = range(above.index(header) + 1, first)
        first = next((i for i in below if _is_spoiled_data(rows[i], numeric)), first)
    names = [] if header is None else _names(header, width, aligned)
    if header and (len(names) <= max(numeric, default=0) or (aligned and len(names) > width)):
        raise FitError(
            f"line {header.line} names {len(names)} columns but the rows have {width}; give each"
            " column one name, and use semicolons between columns if commas mark decimals"
        )
    if not names and above and _is_frame_header(above[-1], width):
        names = ["index"]
    # Above a header, or among other details, a lone number may as well be a year.
    uncommented = [row for row in above if not row.is_comment]
    return Layout(
        names=[*names, *[""] * (width - len(names))],
        numeric=numeric,
        start=rows[first].line,
        header=header.cells if header else (),
        declared=declared_count(uncommented[0]) if len(uncommented) == 1 else None,
        is_aligned=aligned,
        marked=[i for i in range(width) if all(_MARKED.fullmatch(cells[i]) for cells in data)],
    )


def declared_count(row: Row) -> int | None:
    """The number on a line that holds nothing but a count, as in PTS files."""
    is_count = (
        not row.is_comment and len(row.cells) == 1 and re.fullmatch(r"\d{1,18}", row.cells[0])
    )
    return int(row.cells[0]) if is_count else None


def is_missing(cell: str) -> bool:
    """Whether the cell is empty, or says that it has no value."""
    return _MISSING.fullmatch(cell) is not None


def _may_be_point(row: Row) -> bool:
    return not row.is_comment and sum(map(is_number, row.cells)) > 1


def _is_frame_header(row: Row, width: int) -> bool:
    """Whether the row is what pandas writes above its index and columns with no names."""
    return row.cells[0] == "" and row.cells[1:] == [str(i) for i in range(width - 1)]


def _holds_numbers(cells: Sequence[str]) -> bool:
    numbers = sum(map(is_number, cells))
    if 2 * numbers >= len(cells):
        return True
    return numbers > 0 and 2 * numbers >= sum(not is_missing(cell) for cell in cells)


def _usual_stem(data: Sequence[Sequence[str]]) -> str | None:
    """What most rows start with but for a number, as "P:" of "P12:"."""
    stem, count = Counter(_stem(cells[0]) for cells in data).most_common(1)[0]
    return stem if count > max(1, len(data) / 2) else None


def _stem(cell: str) -> str:
    return cell.translate(_WITHOUT_DIGITS)


def _first_data_row(
    rows: Sequence[Row], width: int, numeric: Sequence[int], stem: str | None
) -> int:
    def is_data(row: Row) -> bool:
        cells = row.cells
        is_detail = cells[0].endswith((":", "=")) and _stem(cells[0]) != stem
        if row.is_comment or is_detail or declared_count(row) is not None:
            return False
        if _is_frame_header(row, width):
            return False
        if all(is_number(cell) or is_missing(cell) for cell in cells):
            return True
        numbers = [is_number(cells[i]) for i in numeric if i < len(cells)]
        if len(cells) != width:
            return sum(numbers) == len(numeric)
        # A first row with bad cells must be reported, not passed over as a title.
        return (
            any(numbers[:1])
            or 2 * sum(numbers) >= len(numeric)
            or all(re.match(r"[-+.]?\d", cells[i]) for i in numeric)
        )

    # Details above a header can look like data ("Origin,0,0,0"), but each starts with a word.
    header = next((i for i, row in enumerate(rows[:_MOST_DETAILS]) if _names_axes(row)), 0)
    details = [i for i in range(header) if is_data(rows[i])]
    below = next((i for i in range(header, len(rows)) if is_data(rows[i])), None)
    if below is not None and not any(is_number(rows[i].cells[0]) for i in details):
        return below
    if not details:
        raise _no_table(rows)
    return details[0]


def _is_spoiled_data(row: Row, numeric: Sequence[int]) -> bool:
    """Whether a row between the header and the first good row is more than units or a rule."""
    cells = [row.cells[i] for i in numeric if i < len(row.cells)]
    return (
        not row.is_comment
        and declared_count(row) is None
        and any(re.match(r"[-+.]?\d|\?", cell) for cell in cells)
    )


def _names_axes(row: Row) -> bool:
    return not any(map(is_number, row.cells)) and bool(headers.axis_sets(row.cells))


def _header(above: Sequence[Row], width: int, numeric: Sequence[int], aligned: bool) -> Row | None:
    def fits(row: Row) -> bool:
        names = _names(row, width, aligned)
        return len(names) == width or (not aligned and len(names) > max(numeric, default=0))

    def is_prose(row: Row) -> bool:
        return (aligned or row.is_comment) and abs(len(_names(row, width, aligned)) - width) > 1

    with_axes = [row for row in reversed(above) if _names_axes(row)]
    for row in with_axes:
        if fits(row):
            return row
    for row in reversed(above):
        if fits(row) and not (aligned and row.is_comment):
            names = [_names(row, width, aligned)[i] for i in numeric]
            if (
                any(names[1:])
                and not any(map(is_number, names))
                and not headers.is_units_row(names)
            ):
                return row
    return next((row for row in with_axes if not is_prose(row)), None)


def _names(row: Row, width: int, aligned: bool) -> list[str]:
    """The header's cells, with "X [mm]" and "Point ID" put together again if spaces split them."""
    if not aligned or len(row.cells) == width:
        return row.cells
    names: list[str] = []
    for cell in row.cells:
        joined = f"{names[-1]} {cell}" if names else ""
        if joined and (cell.startswith(("[", "(")) or headers.is_point_number(joined)):
            names[-1] = joined
        else:
            names.append(cell)
    return names


def _no_table(rows: Sequence[Row]) -> FitError:
    if not rows:
        return FitError("it is empty")
    numbered = [row for row in rows if any(map(is_number, row.cells))]
    pairs = [row for row in numbered if sum(map(is_number, row.cells)) > 1]
    if pairs and all(row.is_comment for row in numbered):
        return FitError(
            f"it holds no points: its numbers are in comments, as in line {pairs[0].line};"
            f" {MARK_ADVICE}"
        )
    where = f"none of its first {SAMPLE_ROWS:,} rows" if len(rows) >= SAMPLE_ROWS else "no row"
    fault = "is a point, as its numbers follow a caption" if pairs else "has two or more numbers"
    shown = rows[min(1, len(rows) - 1)]
    return FitError(
        f"it holds no points: {where} {fault};"
        f" line {shown.line} reads {quoted(' '.join(shown.cells))}"
    )
