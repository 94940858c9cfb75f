"""The vertices of a PLY file (Turk, "The PLY Polygon File Format")."""

import os
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from ..errors import FitError
from .layout import Layout
from .records import bytes_left, read_header, record_table
from .table import MAX_LINE, Request, Table
from .text import open_body, read_blocks

_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">"}
_OLD_TYPE_NAMES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
}


class _Element(NamedTuple):
    name: str
    size: int
    properties: list[list[str]]  # Each is [type, name] or ["list", count type, item type, name].


def open_table(file: BinaryIO, request: Request) -> Table:
    header = read_header(file, "end_header")
    encoding = ""
    elements: list[_Element] = []
    for keyword, *words in header:
        if keyword == "format":
            encoding = words[0]
        elif keyword == "element":
            elements.append(_Element(words[0], int(words[1]), []))
        elif keyword == "property":
            elements[-1].properties.append(words)
    place = next((i for i, element in enumerate(elements) if element.name == "vertex"), None)
    if place is None:
        raise FitError("it has no vertex element, so it holds no points")
    earlier, (_, count, properties) = elements[:place], elements[place]
    if any(words[0] == "list" for words in properties):
        raise FitError("its vertices have a list property, which is not supported")
    names = [words[-1] for words in properties]

    if encoding == "ascii":
        skipped = sum(element.size for element in earlier)
        for _ in range(skipped):
            if not file.readline(MAX_LINE):
                break
        layout = Layout(names, range(len(names)), len(header) + skipped + 1, declared=count)
        return open_body(_first_lines(file, count), layout, request.skip_invalid)
    order = _BYTE_ORDERS[encoding]
    for element in earlier:
        _skip(file, element, order)
    record = np.dtype([("", _dtype(words[0], order)) for words in properties])
    return record_table(file, names, record, count)


def _dtype(name: str, order: str) -> np.dtype[np.generic]:
    return np.dtype(order + np.dtype(_OLD_TYPE_NAMES.get(name, name)).str[1:])


def _skip(file: BinaryIO, element: _Element, order: str) -> None:
    """Step over an element. Lists, as of a face's corners, differ in length from item to item."""
    types = [[_dtype(name, order) for name in p[:-1] if name != "list"] for p in element.properties]
    if all(len(kinds) == 1 for kinds in types):
        file.seek(element.size * sum(kinds[0].itemsize for kinds in types), os.SEEK_CUR)
        return
    if element.size > bytes_left(file):
        raise FitError(f"it is too short for its {element.size:,} items before the vertices")
    for _ in range(element.size):
        for first, *item in types:
            (value,) = np.frombuffer(file.read(first.itemsize), first)
            if item:
                file.seek(max(0, int(value)) * item[0].itemsize, os.SEEK_CUR)


def _first_lines(file: BinaryIO, count: int) -> Iterator[str]:
    for block in read_blocks(file, "ascii"):
        lines = block.count("\n")
        if lines >= count:
            yield "\n".join(block.split("\n", count)[:count])
            return
        count -= lines
        yield block
