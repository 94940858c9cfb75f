"""Numbers as they are written in tables: decimal marks, thousands and exponents."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ...data.arrays import Array
from ...errors import FitError
from ..table import poll, quoted

MARKS = {"point": ".", "comma": ","}

_EXPONENT = r"(?:[eE][-+]?\d+|[dD][-+]\d+)?"
_SPACERS = " \xa0\u202f\u2009'’"
_PLAIN = {
    ".": re.compile(rf"[-+−]?(?:\d+(?:\.\d*)?|\.\d+){_EXPONENT}"),
    ",": re.compile(rf"[-+−]?(?:\d+(?:,\d+)?|,\d+){_EXPONENT}"),
}
_GROUPED = {
    mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{3}})+(?:[{mark}]\d+)?")
    for mark, other in (".,", ",.")
}
_ANY = re.compile("|".join(form.pattern for form in (*_PLAIN.values(), *_GROUPED.values())))
_TO_PYTHON = {
    mark: str.maketrans(f"{mark}−dD", ".-ee", other + _SPACERS) for mark, other in (".,", ",.")
}
# Cells joined by line ends, in the usual case that Python reads them once the mark is a point.
_ORDINARY = {
    mark: re.compile(rf"(?:[-+]?+[0-9]++(?:[{mark}][0-9]++)?+(?:[eE][-+]?+[0-9]++)?+\n)*+")
    for mark in ".,"
}
_EITHER_WAY = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Notation:
    """A decimal mark. Only if the user `stated` it is "1,234" taken for a thousand and more."""

    mark: str = "."
    stated: bool = False

    def columns(self, rows: Sequence[Sequence[str]], columns: Iterable[int]) -> Array:
        """The `value` of each row's cell in these columns."""
        cells = ([row[i] if i < len(row) else "" for row in rows] for i in columns)
        return np.column_stack([*map(self._values, cells)])

    def _values(self, cells: Sequence[str]) -> Array:
        text = "\n".join([*cells, ""])
        is_ordinary = _ORDINARY[self.mark].fullmatch(text) and text.count("\n") == len(cells)
        numbers = map(float, text.replace(",", ".").split()) if is_ordinary else None
        return np.fromiter(numbers or map(self.value, cells), float, len(cells))

    def value(self, cell: str) -> float:
        """The number in the cell, or NaN."""
        if _PLAIN[self.mark].fullmatch(cell) or (
            _GROUPED[self.mark].fullmatch(cell) and (self.stated or not _EITHER_WAY.fullmatch(cell))
        ):
            return float(cell.translate(_TO_PYTHON[self.mark]))
        return math.nan

    def fault(self, cell: str) -> str:
        """Why the cell has no finite value."""
        if not cell:
            return "the cell is empty"
        if _EITHER_WAY.fullmatch(cell):
            name = "point" if self.mark == "." else "comma"
            return f"{quoted(cell)} is ambiguous; if it marks thousands, pass --decimal {name}"
        if is_number(cell) and math.isnan(self.value(cell)):
            return f"{quoted(cell)} does not use the table's decimal mark, {self.mark!r}"
        return f"{quoted(cell)} is not a finite number"


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return _ANY.fullmatch(cell) is not None


def find_notation(cells: Sequence[str], decimal: str | None, *, likely: str = "") -> Notation:
    """The notation of these cells; the `likely` mark settles those that can be read either way."""
    if decimal is not None:
        if decimal not in MARKS:
            raise FitError(f"the decimal mark is 'point' or 'comma', not {decimal!r}")
        return Notation(MARKS[decimal], stated=True)
    if "," not in "".join(cells):
        return Notation(".")
    if votes := Counter(map(_evident_mark, poll(cells, _evident_mark))):
        return Notation(votes.most_common(1)[0][0])
    doubtful = next((c for c in reversed(cells) if "," in c and _EITHER_WAY.fullmatch(c)), "")
    if doubtful and not likely:
        raise FitError(
            f"the comma in {quoted(doubtful)} could mark decimals or thousands;"
            " pass --decimal comma or --decimal point"
        )
    return Notation(likely if doubtful else ".")


def _evident_mark(cell: str) -> str:
    """The decimal mark, if the cell is a number under just one of them."""
    if _EITHER_WAY.fullmatch(cell):
        return ""
    marks = [
        mark for mark in ".," if _PLAIN[mark].fullmatch(cell) or _GROUPED[mark].fullmatch(cell)
    ]
    return marks[0] if len(marks) == 1 else ""
