"""Wavefront OBJ meshes and point clouds, read by trimesh."""

import io
import re

import numpy as np
from trimesh.exchange.obj import load_obj

from ...errors import FitError
from ..table import Request, Table
from ..text.blocks import encoding_of, read_blocks
from .meshes import naming_bad_vertex, sampled_table, vertex_table
from .polygons import Polygons, listed

# A comment may follow the last number at once, but 1.#IND is how Windows prints a NaN.
_VERTEX = re.compile(r"\n[ \t]*+v[ \t]++(\S++[ \t]++\S++[ \t]++(?:\.#|[^\s#])++)?")
_FACE = re.compile(r"\n[ \t]*+f[ \t]([^\n#]*+)")
# Only before more numbers, since a comment may end with a folder's name or a Shift-JIS letter.
_CONTINUATION = re.compile(r"\\\n(?=[ \t]*+[-+.\d])")
_FREE_FORM = re.compile(r"\n[ \t]*+cstype\b")


def open_table(file: io.BufferedReader, request: Request) -> Table:
    text = "".join(["\n", *read_blocks(file, encoding_of(file))])
    text = _CONTINUATION.sub(" ", text)
    is_mesh = _FACE.search(text) is not None
    if not is_mesh and _FREE_FORM.search(text):
        raise FitError("its vertices are the control points of splines; export a polygon mesh")
    rows = _VERTEX.findall(text)
    if not rows:
        raise FitError("it has no line that starts with v, so it holds no points")
    if not all(rows):
        raise FitError(f"vertex {rows.index('') + 1:,} has fewer than three coordinates")
    # trimesh reorders and drops vertices to suit faces and materials, and misses those that are
    # indented or follow a tab. So it is given nothing else.
    with naming_bad_vertex(rows):
        vertices = load_obj(io.StringIO("v " + "\nv ".join(rows).replace(",", ".")))["vertices"]
    if is_mesh and request.wants_faces:
        return sampled_table(vertices, _faces(text), request)
    return vertex_table(vertices, is_mesh)


def _faces(text: str) -> Polygons:
    rows = re.sub(r"/\S*", "", "\n".join(_FACE.findall(text)))  # less their textures and normals
    sizes, numbers = listed(rows.split("\n"))
    if (numbers >= 0).all():
        return Polygons(sizes, numbers - 1)
    # A negative number counts back from the last vertex so far.
    vertex_starts, face_starts = (
        [m.start() for m in kind.finditer(text)] for kind in (_VERTEX, _FACE)
    )
    so_far = np.repeat(np.searchsorted(vertex_starts, face_starts), sizes)
    return Polygons(sizes, np.where(numbers < 0, so_far + numbers, numbers - 1))
