"""The vertices of a PLY file (Turk, "The PLY Polygon File Format"), or points over its faces.

trimesh is no help here: it cannot stream, rounds ASCII numbers to float32, and takes a binary file
with faces of several sizes for a damaged one.
"""

import os
from collections import deque
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import FitError
from ..table import Request, Table, is_single
from ..text.layout import Layout
from ..text.sections import Sections
from ..text.tables import open_body
from .meshes import AXES, sampled_table
from .polygons import Polygons, counted_rows
from .records import bytes_left, read_header, record_table

_BYTE_ORDERS: dict[str, Any] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_LONGEST_LIST = 1 << 26  # a strip of triangles may hold a whole mesh; a longer list is damage
_OLD_TYPE_NAMES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
}


class _Property(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    count_type: np.dtype[Any] | None  # of the length that comes first, if it is a list


class _Element(NamedTuple):
    name: str
    size: int
    properties: list[_Property]

    @property
    def first_list(self) -> int | None:
        """The place of its first list; in a face, that is the list of corners."""
        return next((i for i, p in enumerate(self.properties) if p.count_type is not None), None)


def open_table(file: BinaryIO, request: Request) -> Table:
    header = read_header(file, "end_header")
    is_ascii, elements = _parse(header)
    vertex, face = (next((e for e in elements if e.name == n), None) for n in ("vertex", "face"))
    if vertex is None:
        raise FitError("it has no vertex element, so it holds no points")
    if vertex.first_list is not None:
        raise FitError("its vertices have a list property, which is not supported")
    names, body = [p.name for p in vertex.properties], file.tell()

    earlier = elements[: elements.index(vertex)]
    if is_ascii:
        table = _ascii_table(_after(earlier, Sections(file, len(header) + 1)), vertex, request)
    else:
        _skip(file, earlier)
        record = np.dtype([("", p.dtype) for p in vertex.properties])
        table = record_table(file, names, record, vertex.size)
    if face is None or not face.size or face.first_list is None or not set(AXES) <= set(names):
        return table
    table.vertex_columns = [names.index(axis) for axis in AXES]
    if not request.wants_faces:
        return table

    vertices = np.concatenate([batch.numbers for batch in table.read(table.vertex_columns, None)])
    with open(file.name, "rb") as again:  # the reader of text has closed or moved the first
        again.seek(body)
        read_faces = _ascii_faces if is_ascii else _binary_faces
        return sampled_table(
            vertices, read_faces(again, elements[: elements.index(face)], face), request
        )


def _parse(header: list[list[str]]) -> tuple[bool, list[_Element]]:
    """Whether the body is text, and its elements."""
    encoding = next((words[1].lower() for words in header if words[0] == "format"), "")
    if encoding not in _BYTE_ORDERS:
        raise FitError(f"its format is {encoding!r}, not {' or '.join(_BYTE_ORDERS)}")

    def dtype(name: str) -> np.dtype[Any]:
        return np.dtype(_OLD_TYPE_NAMES.get(name, name)).newbyteorder(_BYTE_ORDERS[encoding])

    elements: list[_Element] = []
    for keyword, *words in header:
        if keyword == "element":
            elements.append(_Element(words[0], int(words[1]), []))
        elif keyword == "property" and words[0] == "list":
            elements[-1].properties.append(_Property(words[-1], dtype(words[2]), dtype(words[1])))
        elif keyword == "property":
            elements[-1].properties.append(_Property(words[-1], dtype(words[0]), None))
    return encoding == "ascii", elements


def _after(earlier: Sequence[_Element], sections: Sections) -> Sections:
    deque(sections.take(sum(element.size for element in earlier)), maxlen=0)
    return sections


def _ascii_table(sections: Sections, vertex: _Element, request: Request) -> Table:
    names = [p.name for p in vertex.properties]
    layout = Layout(names, range(len(names)), sections.line, declared=vertex.size)
    table = open_body(sections.take(vertex.size), layout, request.skip_invalid)
    table.single_columns = [i for i, p in enumerate(vertex.properties) if is_single(p.dtype)]
    return table


def _ascii_faces(file: BinaryIO, earlier: Sequence[_Element], face: _Element) -> Polygons:
    text = "".join(_after(earlier, Sections(file)).take(face.size))
    rows = list(filter(str.strip, text.split("\n")))
    if len(rows) < face.size:
        raise _too_short(face)
    return counted_rows(rows, face.first_list or 0)


def _binary_faces(file: BinaryIO, earlier: Sequence[_Element], face: _Element) -> Polygons:
    _skip(file, earlier)
    return _first_lists(file, face)


def _skip(file: BinaryIO, elements: Sequence[_Element]) -> None:
    for element in elements:
        if element.first_list is None:
            file.seek(element.size * sum(p.dtype.itemsize for p in element.properties), os.SEEK_CUR)
        elif element.size:
            _first_lists(file, element)


def _first_lists(file: BinaryIO, element: _Element) -> Polygons:
    """Read an element that has lists, and give the first of each item."""
    start, place = file.tell(), element.first_list or 0
    if element.size > bytes_left(file):
        raise _too_short(element)
    # Mostly all items are laid out like the first, and can be read at once.
    fields = [
        (f"{kind}{i}", dtype, shape)
        for i, (p, values) in enumerate(zip(element.properties, _item(file, element), strict=True))
        for kind, dtype, shape in (("count", p.count_type, ()), ("values", p.dtype, len(values)))
        if dtype is not None
    ]
    record = np.dtype(fields)
    file.seek(start)
    if element.size * record.itemsize <= bytes_left(file):
        items = np.frombuffer(file.read(element.size * record.itemsize), record)
        counts = [items[name] for name, *_ in fields if name.startswith("count")]
        if all((column == column[0]).all() for column in counts):
            return Polygons(
                counts[0].astype(np.intp), items[f"values{place}"].astype(np.intp).ravel()
            )
    file.seek(start)
    lists = [_item(file, element)[place] for _ in range(element.size)]
    return Polygons(np.array([*map(len, lists)]), np.concatenate(lists).astype(np.intp))


def _item(file: BinaryIO, element: _Element) -> list[NDArray[Any]]:
    """The values of each property of the next item."""

    def take(dtype: np.dtype[Any], count: int) -> NDArray[Any]:
        data = file.read(count * dtype.itemsize) if 0 <= count <= _LONGEST_LIST else b""
        if len(data) != count * dtype.itemsize:
            raise _too_short(element)
        return np.frombuffer(data, dtype)

    return [
        take(p.dtype, 1 if p.count_type is None else int(take(p.count_type, 1)[0]))
        for p in element.properties
    ]


def _too_short(element: _Element) -> FitError:
    return FitError(
        f"it is too short for its {element.size:,} items of {element.name!r}, so it is truncated"
    )
