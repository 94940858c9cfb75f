"""The vertices of a PLY file (Turk, "The PLY Polygon File Format"), or points over its faces.

trimesh is no help here: it cannot stream, rounds ASCII numbers to float32, and takes a binary file
with faces of several sizes for a damaged one.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np

from ...errors import FitError
from ..table import Request, Table, is_single
from ..text.layout import Layout
from ..text.sections import Sections
from ..text.tables import open_body
from .meshes import AXES, sampled_table
from .ply_elements import Bytes, Element, byte_length, declared_in, first_lists, leading_values
from .polygons import Polygons, counted_rows
from .records import mapped_table, read_header, record_table


def open_table(file: BinaryIO, request: Request) -> Table:
    header = read_header(file, "end_header")
    is_ascii, elements = declared_in(header)
    vertex, face = (next((e for e in elements if e.name == n), None) for n in ("vertex", "face"))
    if vertex is None or vertex.size <= 0:
        raise FitError("it has no vertices, so it holds no points")
    if any(own.name in AXES for own in vertex.others):
        raise FitError("its vertices have a list before their coordinates, which is not supported")
    names, body = [own.name for own in vertex.leading], file.tell()

    earlier = elements[: elements.index(vertex)]
    if is_ascii:
        table = _ascii_vertices(Sections(file, len(header) + 1), earlier, vertex, request)
    else:
        table = _binary_vertices(file, earlier, vertex)
    table.nan_is_no_return = True  # as PCL writes a depth camera's grid
    if face is None or not face.size or not face.others or not set(AXES) <= set(names):
        return table
    table.vertex_columns = [names.index(axis) for axis in AXES]
    if not request.wants_faces:
        return table

    vertices = np.concatenate([batch.numbers for batch in table.read(table.vertex_columns, None)])
    earlier = elements[: elements.index(face)]
    with open(file.name, "rb") as again:  # the reader of text has moved the first, or closed it
        again.seek(body)
        if is_ascii:
            faces = _ascii_faces(Sections(again), earlier, face)
        else:
            faces = first_lists(_bytes_after(again, earlier), face)
    return sampled_table(vertices, faces, request)


def _ascii_vertices(
    sections: Sections, earlier: Sequence[Element], vertex: Element, request: Request
) -> Table:
    blocks = _rows_after(sections, earlier, vertex)
    names = [own.name for own in vertex.leading]
    if vertex.others:
        leading = re.compile(rf"^((?:[ \t]*+\S++){{{len(names)}}}).*", re.MULTILINE)
        blocks = (leading.sub(r"\1", block) for block in blocks)
    layout = Layout(names, range(len(names)), sections.line, declared=vertex.size)
    table = open_body(blocks, layout, request.skip_invalid, nan_ok=True)
    table.single_columns = [i for i, own in enumerate(vertex.leading) if is_single(own.dtype)]
    return table


def _ascii_faces(sections: Sections, earlier: Sequence[Element], face: Element) -> Polygons:
    rows = list(filter(str.strip, "".join(_rows_after(sections, earlier, face)).split("\n")))
    if len(rows) < face.size:
        raise face.too_short()
    return counted_rows(rows, len(face.leading))


def _rows_after(sections: Sections, earlier: Sequence[Element], element: Element) -> Iterator[str]:
    deque(sections.take(sum(other.size for other in earlier)), maxlen=0)
    return sections.take(element.size)


def _binary_vertices(file: BinaryIO, earlier: Sequence[Element], vertex: Element) -> Table:
    names, data = [own.name for own in vertex.leading], _bytes_after(file, earlier)
    if not vertex.others:
        return record_table(file, names, vertex.record, vertex.size)
    records = leading_values(data, vertex)
    return mapped_table(names, [records[field] for field in vertex.record.names or ()])


def _bytes_after(file: BinaryIO, earlier: Sequence[Element]) -> Bytes:
    """Move past the `earlier` elements, and map the rest of the file."""
    position = file.tell()
    whole = np.memmap(file, np.uint8, "r")
    for element in earlier:
        position += byte_length(whole[position:], element)
    file.seek(position)
    return whole[position:]
