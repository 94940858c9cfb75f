"""Geomview's OFF meshes and point clouds, read by trimesh."""

import io
import re

from trimesh.exchange.off import load_off

from ...errors import FitError
from ..table import Request, Table, truncated
from ..text.blocks import encoding_of, read_blocks
from .meshes import naming_bad_vertex, sampled_table, vertex_table
from .polygons import counted_rows

_COMMENT = re.compile(r"#(?<!\d\.#).*")  # but 1.#IND is how Windows prints a NaN
# The keyword, which may be left out, tells of textures, colours and normals after each x, y, z.
_HEADER = re.compile(r"\s*(?:(?:ST)?C?N?OFF)?\s*(\d+)[ \t]+(\d+)[ \t\d]*\n")


def open_table(file: io.BufferedReader, request: Request) -> Table:
    text = _COMMENT.sub("", "".join(read_blocks(file, encoding_of(file))))
    header = _HEADER.match(text)
    if not header:
        raise FitError("it does not start with OFF and the counts of a 3D mesh in ASCII")
    vertex_count, face_count = int(header[1]), int(header[2])
    rows = list(filter(str.strip, text[header.end() :].split("\n")))
    if len(rows) < vertex_count:
        raise truncated(vertex_count, len(rows))
    if len(rows) < vertex_count + face_count:
        raise FitError(f"it holds fewer than its {face_count:,} faces, so it is truncated")
    cloud = "\n".join(["OFF", f"{vertex_count} 0 0", *rows[:vertex_count]])
    cloud = cloud.replace(",", ".").replace("#", "?")  # trimesh would cut 1.#IND to 1.
    with naming_bad_vertex(rows[:vertex_count]):
        vertices = load_off(io.StringIO(cloud))["vertices"]
    if face_count and request.wants_faces:
        return sampled_table(vertices, counted_rows(rows[vertex_count:][:face_count]), request)
    return vertex_table(vertices, is_mesh=face_count > 0)
