"""What calamine does not tell of a workbook, from its XML (ECMA-376, SpreadsheetML).

Each pattern starts with a fixed text, so that a search takes a fraction of the time of a parse.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple
from xml.etree import ElementTree

from ...errors import FitError
from ..compression import check_expansion
from ..signatures import not_read

# calamine fills the whole rectangle around the cells, at some 40 bytes each, or aborts.
MOST_CELLS = 50_000_000

_WORKBOOK, _RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_OTHER_ARCHIVES = {
    ".npy": "an NPZ archive",
    "content.xml": "an OpenDocument file",
    "xl/workbook.bin": "an XLSB workbook",
    ".model": "a 3MF model",
}
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_FORMULA = re.compile(rb"<f\b[^>]*?(?:/>|>[^<]*</f>)\s*(?:<v>([^<]*))?")
_HIDDEN = re.compile(rb'hidden="(?:1|true)"')
_BEYOND_Z = re.compile(rb' r="([A-Z]{2,})\d+"[^>]*(?<!/)>')
_PLACE = re.compile(rb'<(?:c|row) (?:[^>]*? )?r="([A-Z]*)(\d+)"')


class SheetFacts(NamedTuple):
    """Rows count from 1, and columns from 0."""

    uncalculated: list[tuple[int, int]]
    hidden_rows: list[int]


class Markup:
    def __init__(self, file: BinaryIO) -> None:
        self._archive = zipfile.ZipFile(file)
        names = self._archive.namelist()
        if _WORKBOOK not in names:
            for ending, what in _OTHER_ARCHIVES.items():
                if any(name.endswith(ending) for name in names):
                    raise not_read(what)
            raise FitError("it is a ZIP archive but no workbook; unpack it first")
        for member in self._archive.infolist():
            check_expansion(member.compress_size, member.file_size, "save it as CSV")
        book = ElementTree.fromstring(self._archive.read(_WORKBOOK))
        relations = ElementTree.fromstring(self._archive.read(_RELATIONS))
        targets = {relation.get("Id"): relation.get("Target", "") for relation in relations}
        self._paths = {
            sheet.get("name"): posixpath.normpath(posixpath.join("/xl", targets[value]))[1:]
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            for attribute, value in sheet.items()
            if attribute.endswith("}id")
        }
        # A program that cannot calculate asks the next one to.
        self._wants_calculation = any(
            settings.get("fullCalcOnLoad") in ("1", "true")
            for settings in book.iterfind("{*}calcPr")
        )

    def facts(self, sheet: str) -> SheetFacts:
        xml = self._archive.read(self._paths[sheet])
        if prefix := re.search(rb"<(\w+:)?worksheet\b", xml)[1]:  # type: ignore[index]
            xml = xml.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</")
        _check_extent(xml, sheet)
        hidden = (_PLACE.match(xml, xml.rfind(b"<", 0, m.start())) for m in _HIDDEN.finditer(xml))
        return SheetFacts(list(self._uncalculated(xml)), [int(row[2]) for row in hidden if row])

    def _uncalculated(self, xml: bytes) -> Iterator[tuple[int, int]]:
        if b"</f>" not in xml:
            return
        # openpyxl stores no value, and XlsxWriter a zero.
        are_zeros_false = self._wants_calculation and set(_FORMULA.findall(xml)) <= {b"", b"0"}
        for formula in _FORMULA.finditer(xml):
            if formula[1] and not are_zeros_false:
                continue
            start = xml.rfind(b"<c", 0, formula.start())
            if not formula[1] and b't="str"' in xml[start : formula.start()]:
                continue  # its value is the empty text
            place = _PLACE.match(xml, start)
            if place is None:
                raise FitError("its formulas have never been calculated")
            yield int(place[2]), _column(place[1])


def cell_name(row: int, column: int) -> str:
    letters, rest = "", column + 1
    while rest:
        rest, letter = divmod(rest - 1, len(_LETTERS))
        letters = _LETTERS[letter] + letters
    return f"{letters}{row}"


def _column(letters: bytes) -> int:
    places = enumerate(reversed(letters.decode()))
    return sum((_LETTERS.index(letter) + 1) * len(_LETTERS) ** i for i, letter in places) - 1


def _check_extent(xml: bytes, sheet: str) -> None:
    last = _PLACE.match(xml, max(0, xml.rfind(b"<c ", 0, max(0, xml.rfind(b"</c>")))))
    height = int(last[2]) if last else 0
    width = 1 + max(map(_column, {b"Z", *_BEYOND_Z.findall(xml)}))
    if width * height > MOST_CELLS:
        raise FitError(
            f"the sheet {sheet!r} reaches to {cell_name(height, width - 1)}, and the limit is"
            f" {MOST_CELLS:,} cells; delete the cells far from the table, or save it as CSV"
        )
