"""STL meshes, binary or ASCII, read by trimesh."""

import io
import re

import numpy as np
from trimesh.exchange import stl

from ...errors import FitError
from ..signatures import STL_TRIANGLE_BYTES, binary_stl_size
from ..table import HEAD_BYTES, Request, Table
from .meshes import naming_bad_vertex, sampled_table, vertex_table
from .polygons import Polygons
from .records import bytes_left

_VERTEX = re.compile(rb"\n\s*+vertex\s([^\n]*+)")


def open_table(file: io.BufferedReader, request: Request) -> Table:
    head, size = file.peek(HEAD_BYTES), bytes_left(file)
    declared = binary_stl_size(head)
    if declared == size or (declared < size and b"\0" in head):
        content = file.read(declared)
        if size - declared >= STL_TRIANGLE_BYTES and file.read().strip(b"\0\x1a \r\n"):  # padding
            raise FitError("it is longer than its count of triangles needs, so it is damaged")
        loaded = stl.load_stl_binary(io.BytesIO(content))
    elif b"\0" in head:
        raise FitError("it is shorter than its count of triangles needs, so it is truncated")
    else:
        content = _whole_solids(file.read())
        with naming_bad_vertex(row[1].decode("latin-1") for row in _VERTEX.finditer(content)):
            loaded = stl.load_stl_ascii(io.BytesIO(content))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    if not solids:
        raise FitError("it holds no points")
    vertices = np.concatenate([solid["vertices"] for solid in solids])
    if not request.wants_faces:
        return vertex_table(vertices, is_mesh=True)
    faces = Polygons(np.full(len(vertices) // 3, 3), np.arange(len(vertices)))
    return sampled_table(vertices, faces, request)


def _whole_solids(content: bytes) -> bytes:
    """Checked, since trimesh passes over a solid that does not end, and in plain notation."""
    # Hide the normals: it would log a traceback for one like 1.#IND, of a facet with no area.
    content = content.lower().replace(b"normal", b"")
    content = content.replace(b"\r", b"\n").replace(b",", b".").rstrip(b"\x1a \t\n")
    if b"endsolid" not in content[content.rfind(b"\n") + 1 :]:
        raise FitError("it does not end with endsolid, so it is truncated or is no STL file")
    return content
