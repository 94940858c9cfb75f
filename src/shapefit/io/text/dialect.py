"""Split lines of text into cells, and find the separator that does it best."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import NamedTuple

from ...errors import FitError
from ..table import SAMPLE_ROWS, check_width, poll
from .numerals import is_number

SPACES = " "
"""The separator of aligned columns: any run of spaces and tabs."""

# A spreadsheet's error values start with "#" too, and are bad cells rather than comments.
COMMENT = re.compile(r"[ \t]*(?:#(?!N/A|NV\b|[A-Z/0]+[!?]|#+[,;\t])|//|%|```)+")
MARK_ADVICE = 'if the mark is part of a name, put that in quotes, as "#1"'
_TWO_NUMBERS = re.compile(r"\d\D++\d")


class Row(NamedTuple):
    line: int
    cells: list[str]
    is_comment: bool = False


def split_rows(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that are not blank, with their cells stripped. A quoted cell may span lines."""
    numbered = enumerate(lines, first_line)
    for number, line in numbered:
        if comment := COMMENT.match(line):
            cells = _split(line[comment.end() :].replace('"', ""), separator)
        elif '"' not in line:
            cells = _split(line, separator)
        else:
            cells = _split_quoted(number, line, numbered, separator)
        check_width(len(cells))
        if any(cells):
            yield Row(number, cells, bool(comment))


def find_separator(lines: Sequence[str]) -> str:
    """The separator that puts the most digits into cells that are numbers."""
    text = "".join(lines)
    candidates = [mark for mark in ";\t|," if mark in text]
    if not candidates or (len(candidates) == 1 and candidates != ["\t"] and " " not in text):
        return candidates[0] if candidates else SPACES
    # Each line is split by itself, so a quote must not run on into the next.
    polled = poll(lines, lambda line: _TWO_NUMBERS.search(line) and not COMMENT.match(line))
    polled = [line + '"' * (line.count('"') % 2) for line in map(str.rstrip, polled, repeat("\n"))]
    return max([*candidates, SPACES], key=lambda separator: _merit(polled, separator))


def _merit(lines: Sequence[str], separator: str) -> tuple[int, int]:
    digits = 0
    widths: Counter[int] = Counter()
    try:
        for row in split_rows(lines, separator):
            numbers = [cell for cell in row.cells if is_number(cell)]
            others = [cell for cell in row.cells if cell not in numbers]
            missed = separator == SPACES and re.search(r"\d[,;|]", " ".join(others))
            if len(numbers) >= 2 and not missed:
                digits += len(re.sub(r"\D", "", "".join(numbers)))
                widths[len(row.cells)] += 1
    except FitError:
        pass  # If this separator still wins, reading the rows reports the fault.
    return digits, max(widths.values(), default=0)


def _split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        cells = list(filter(None, line.replace("\t", " ").strip(" \n").split(" ")))
    else:
        cells = line.split(separator)
    return list(map(str.strip, cells))


def _split_quoted(
    number: int, line: str, following: Iterator[tuple[int, str]], separator: str
) -> list[str]:
    def lines() -> Iterator[str]:
        yield line.replace("\t", " ").strip(" \n") + "\n" if separator == SPACES else line
        # A cell that runs on is a note; one that holds rows of numbers has swallowed data.
        for _, more in islice(following, SAMPLE_ROWS):
            if sum(map(is_number, _split(more.partition('"')[0], separator))) >= 2:
                break
            yield more
        raise FitError(f"line {number} opens a quote that is not closed")

    try:
        cells = next(csv.reader(lines(), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise FitError(f"line {number}: {error}") from None
    return [*map(str.strip, cells)]
