"""Rows that look like points but are not: totals, a report's results, and headers."""

import re
from collections.abc import Callable, Collection, Sequence

import numpy as np

from .. import headers
from ..table import poll
from .layout import Layout, is_missing
from .numerals import Notation, is_number

_STATISTIC = re.compile(
    r"(grand |sub-?)?totals?|sum(me)?|gesamt|mean|average|avg|median|mittelwert"
    r"|min(imum)?|max(imum)?|count|range|std?\.? ?(dev)?|standard deviation",
    re.IGNORECASE,
)
# Behind the coordinates, words like "max" are as likely to describe a measured point.
_PLAIN_STATISTIC = re.compile("total|sum|mean|average", re.IGNORECASE)
_RESULT = re.compile(
    r"[xyzdr]|dia(m|meter)?|rad(ius)?|cent(er|re)( [xyz])?|normal|direction|axis|angle|form"
    r"|(round|flat|straight)ness|(circular|cylindric|concentric)ity|runout|position|length|distance"
    r"|nominal|actual|dev(iation)?|tol(erance)?|rms|sigma|durchmesser|mittelpunkt|rundheit",
    re.IGNORECASE,
)
_POINT = re.compile(r"(p|pt|pnt|point|punkt|hit)[-_ ]?\d*", re.IGNORECASE)
_FEATURE = re.compile(
    r"(cir(cle)?|plane|line|sphere|cyl(inder)?|cone|kreis|ebene|kugel|zylinder)[-_ ]?\d*",
    re.IGNORECASE,
)
_ANY_MARK = re.compile(f"({_STATISTIC.pattern}|{_RESULT.pattern}|{_FEATURE.pattern})[:=]*", re.I)


def may_mark_a_row(word: str) -> bool:
    return bool(_STATISTIC.fullmatch(word) or _RESULT.fullmatch(word))


class Summaries:
    """Knows the rows of one table that a word marks as statistics or results."""

    def __init__(self, sample: Sequence[Sequence[str]], layout: Layout) -> None:
        self._of_statistics: list[int] = []
        self._of_results: list[int] = []
        self._of_points: list[int] = []  # where the rows call themselves points
        for column in range(len(layout.names)):
            if column in layout.numeric:
                self._of_statistics.append(column)
                self._of_results.append(column)
                continue
            words = [_word(cells, column) for cells in poll(sample)]
            # A column in which "average" is an ordinary value does not mark rows.
            if not _mostly(_STATISTIC.fullmatch, words):
                self._of_statistics.append(column)
            if _may_name_results(words):
                self._of_results.append(column)
            if _mostly(_POINT.fullmatch, words):
                self._of_points.append(column)

    def ignore(self, column: int | None) -> None:
        """A group may be called "max" or "D"."""
        self._of_statistics = [i for i in self._of_statistics if i != column]
        self._of_results = [i for i in self._of_results if i != column]
        self._of_points = [i for i in self._of_points if i != column]

    def names_a_feature(self, word: str) -> bool:
        """Among P1, P2 and P3, "Circle1" is what was fitted to them."""
        return bool(self._of_points and _FEATURE.fullmatch(word))

    def __contains__(self, cells: Sequence[str]) -> bool:
        for column, cell in enumerate(cells):
            is_suspect = cell[:1].isalpha() and _ANY_MARK.fullmatch(cell)
            if is_suspect and self._marks(cell.rstrip(":="), column, not any(cells[:column])):
                return True
        return False

    def _marks(self, word: str, column: int, is_first: bool) -> bool:
        if _STATISTIC.fullmatch(word):
            return column in self._of_statistics and bool(is_first or _PLAIN_STATISTIC.search(word))
        if column in self._of_points and self.names_a_feature(word):
            return True
        return is_first and column in self._of_results and bool(_RESULT.fullmatch(word))


def is_heading(cells: Sequence[str], numbers: Collection[int], layout: Layout) -> bool:
    """Whether the row gives the columns `numbers` new names, as a further table's header does."""
    names = {cells[i] for i in numbers if i < len(cells)}
    if len(names) < len(numbers) or any(map(is_missing, names)) or any(map(is_number, cells)):
        return False
    if headers.axis_sets(cells):
        return True
    # Split at spaces, any remark has words in every column.
    return bool(layout.header) and (not layout.is_aligned or len(cells) == len(layout.names))


def is_pandas_header(rows: Sequence[Sequence[str]], notation: Notation) -> bool | None:
    """Whether the first row is the 0, 1, 2 that pandas writes for columns with no names.

    None if it may as well be a point.
    """
    if len(rows) < 2 or list(rows[0]) != [str(i) for i in range(len(rows[0]))]:
        return False
    values = notation.columns(rows, range(len(rows[0])))
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < 3:
        return None
    first, others = values[0], values[1:]
    steps = np.diff(values[:, 0])
    has_whole_numbers = any(cell.lstrip("-").isdecimal() for cells in rows[1:] for cell in cells)
    if has_whole_numbers and steps[0] != 0 and np.allclose(steps, steps[0]):
        return False  # the start of a series
    low, high = others.min(axis=0), others.max(axis=0)
    gap = np.linalg.norm(first - np.clip(first, low, high))
    return True if gap > np.linalg.norm(high - low) else None


def _may_name_results(words: Sequence[str]) -> bool:
    """Among numbered points "D" is a diameter; among A, B and C it is one more point."""
    if _mostly(re.compile(r"\d").search, words):
        return True
    return {"x", "y"} <= {word.lower() for word in words} and _mostly(_RESULT.fullmatch, words)


def _mostly(test: Callable[[str], object], words: Sequence[str]) -> bool:
    return 2 * sum(map(bool, map(test, words))) > len(words)


def _word(cells: Sequence[str], column: int) -> str:
    return cells[column].rstrip(":=") if column < len(cells) else ""
