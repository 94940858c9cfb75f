"""STL meshes, binary or ASCII, read by trimesh."""

import io

import numpy as np
from trimesh.exchange import stl

from ...errors import FitError
from ..signatures import binary_stl_size
from ..table import HEAD_BYTES, Request, Table
from .meshes import sampled_table, vertex_table
from .polygons import Polygons
from .records import bytes_left


def open_table(file: io.BufferedReader, request: Request) -> Table:
    head, size = file.peek(HEAD_BYTES), bytes_left(file)
    declared = binary_stl_size(head)
    if declared == size or (declared < size and b"\0" in head):  # some programs pad the end
        loaded = stl.load_stl_binary(io.BytesIO(file.read(declared)))
    elif b"\0" in head:
        raise FitError("it is shorter than its count of triangles needs, so it is truncated")
    else:
        loaded = stl.load_stl_ascii(io.BytesIO(_whole_solids(file.read())))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    if not solids:
        raise FitError("it holds no points")
    vertices = np.concatenate([solid["vertices"] for solid in solids])
    if not request.wants_faces:
        return vertex_table(vertices, is_mesh=True)
    faces = Polygons(np.full(len(vertices) // 3, 3), np.arange(len(vertices)))
    return sampled_table(vertices, faces, request)


def _whole_solids(content: bytes) -> bytes:
    """Checked, since trimesh passes over a solid that does not end, and with line feeds."""
    # Hide the normals: it would log a traceback for one like 1.#IND, of a facet with no area.
    content = content.lower().replace(b"normal", b"")
    content = content.replace(b"\r", b"\n").rstrip(b"\x1a \t\n")
    if b"endsolid" not in content[content.rfind(b"\n") + 1 :]:
        raise FitError("it does not end with endsolid, so it is truncated or is no STL file")
    return content
