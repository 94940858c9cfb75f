"""Write PLY and OBJ files, with every digit of the coordinates. Curves become polylines."""

from typing import BinaryIO

import numpy as np

from .items import Item

_VERTEX = np.dtype([("point", "<f8", 3), ("color", "u1", 3), ("number", "<i4")])
_FACE = np.dtype([("count", "u1"), ("corners", "<i4", 3)])
_PLY_HEADER = """\
ply
format binary_little_endian 1.0
{comments}element vertex {vertices}
property double x
property double y
property double z
property uchar red
property uchar green
property uchar blue
property int scalar_shape
element face {faces}
property list uchar int vertex_indices
{edges}end_header
"""
_PLY_EDGES = "element edge {}\nproperty int vertex1\nproperty int vertex2\n"


def write_ply(file: BinaryIO, items: list[Item]) -> None:
    vertices, faces, edges = [np.empty(0, _VERTEX)], [np.empty(0, _FACE)], [np.empty((0, 2), "<i4")]
    count = 0
    for item in items:
        faces.append(np.empty(len(item.mesh.triangles), _FACE))
        faces[-1]["count"], faces[-1]["corners"] = 3, item.mesh.triangles + count
        for points in item.paths or [item.mesh.vertices]:
            vertices.append(block := np.empty(len(points), _VERTEX))
            block["point"], block["color"], block["number"] = points, item.color, item.number
            if item.paths:
                edges.append((count + np.arange(len(points) - 1)[:, None] + (0, 1)).astype("<i4"))
            count += len(points)
    edge_count = sum(map(len, edges))
    header = _PLY_HEADER.format(
        # Joined to its number, no name is a word that a reader could take for a keyword.
        comments="".join(f"comment shape {item.number}={item.name}\n" for item in items),
        vertices=count,
        faces=sum(map(len, faces)),
        edges=_PLY_EDGES.format(edge_count) if edge_count else "",
    )
    file.write(header.encode("ascii", "backslashreplace"))
    file.writelines(block.tobytes() for block in (*vertices, *faces, *edges))


def write_obj(file: BinaryIO, items: list[Item]) -> None:
    file.write(b"# shapefit\n")
    first = 1
    for item in items:
        triangles, lines = item.mesh.triangles + first, [f"o {item.name}\n"]
        for points in item.paths or [item.mesh.vertices]:
            lines.append("v %r %r %r\n" * len(points) % tuple(points.ravel().tolist()))
            if item.paths:
                lines += (f"l {i} {i + 1}\n" for i in range(first, first + len(points) - 1))
            first += len(points)
        lines.append("f %d %d %d\n" * len(triangles) % tuple(triangles.ravel().tolist()))
        file.write("".join(lines).encode())
