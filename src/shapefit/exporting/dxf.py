"""Write DXF with ezdxf: true lines, arcs, circles and ellipses, and meshes for surfaces."""

import io
import math
import re
from typing import Any, BinaryIO

import numpy as np

from ..data.arrays import Array
from ..results.extents.borders import TURN
from ..results.extents.curves import Arcs
from ..results.extents.meshes import Mesh
from .items import Item, in_space

# A MESH entity's head, and then its vertices (from group code 92) and faces, up to its edges (94).
_MESH_DATA = re.compile(r"(\n100\nAcDbSubDMesh\n(?:.*\n.*\n)*?) 92\n(?:.*\n)*?(?= 94\n)")


def write_dxf(file: BinaryIO, items: list[Item]) -> None:
    from ezdxf.colors import RGB, rgb2int
    from ezdxf.filemanagement import new
    from ezdxf.zoom import window

    drawing = new("R2010", units=0)  # the first with meshes; the points' unit is not known
    space = drawing.modelspace()
    for item in items:
        drawing.layers.add(item.name, true_color=rgb2int(RGB(*item.color)))
        style = {"layer": item.name}
        if isinstance(item.extent, Arcs):
            _add_arcs(space, item.extent, style)
        else:
            for path in item.paths:
                _add_path(space, path, style)
        for ring in item.extent.outline or ():
            _add_ring(space, ring, item.extent.shape.normal, style)
        if len(item.mesh.triangles):
            with space.add_mesh(style).edit_data() as stand_in:
                stand_in.add_face(np.eye(3).tolist())
    drawn = [points for item in items for points in (item.mesh.vertices, *item.paths)]
    if len(points := np.vstack([np.empty((0, 3)), *drawn])):  # it may be far from the origin
        window(space, points.min(axis=0).tolist(), points.max(axis=0).tolist())
    text = io.StringIO()
    drawing.write(text)
    meshes = (item.mesh for item in items if len(item.mesh.triangles))
    filled, count = _MESH_DATA.subn(lambda m: m[1] + _tags_of(next(meshes)), text.getvalue())
    assert count == len(space.query("MESH")), "ezdxf wrote a mesh in a way that is not known"
    file.write(drawing.encode(filled))


def _tags_of(mesh: Mesh) -> str:
    """Its vertices and faces. ezdxf writes one number at a time, which takes five times as long."""
    vertices, triangles = mesh
    points = " 10\n%r\n 20\n%r\n 30\n%r\n" * len(vertices) % tuple(vertices.ravel().tolist())
    face = " 90\n3\n 90\n%d\n 90\n%d\n 90\n%d\n"
    faces = face * len(triangles) % tuple(triangles.ravel().tolist())
    return f" 92\n{len(vertices)}\n{points} 93\n{4 * len(triangles)}\n{faces}"


def _add_ring(space: Any, ring: Array, normal: Array, style: dict[str, Any]) -> None:
    """As a flat polyline, which is stated in the coordinates of its own plane."""
    from ezdxf.math import OCS

    plane = OCS(normal.tolist())
    own = ring[:-1] @ np.transpose([plane.ux.xyz, plane.uy.xyz, plane.uz.xyz])
    style = style | {"extrusion": normal.tolist(), "elevation": own.item(0, 2)}
    space.add_lwpolyline(own[:, :2].tolist(), close=True, dxfattribs=style)


def _add_path(space: Any, path: Any, style: dict[str, Any]) -> None:
    is_closed = len(path) > 2 and np.array_equal(path[0], path[-1])
    vertices = path[: len(path) - is_closed]
    if len(path) == 2:
        space.add_line(*path.tolist(), style)
    elif path[:, 2].any():
        space.add_polyline3d(vertices.tolist(), close=is_closed, dxfattribs=style)
    else:
        space.add_lwpolyline(vertices[:, :2].tolist(), close=is_closed, dxfattribs=style)


def _add_arcs(space: Any, curve: Arcs, style: dict[str, Any]) -> None:
    """Circles are stated in the coordinates of their own plane, and ellipses in the world's."""
    from ezdxf.math import OCS

    center, spokes = in_space(curve.shape.center[None])[0].tolist(), in_space(curve.spokes)
    normal = np.cross(*in_space(curve.axes)).tolist()
    style = style | {"extrusion": normal}
    if not curve.is_circle:
        major = int(curve.semi_axes.argmax())  # an aligned ellipse may stand upright
        ratio = float(curve.semi_axes.min() / curve.semi_axes.max())
        arcs = [(0, TURN)] if curve.arcs is None else (curve.arcs - major * TURN / 4) % TURN
        for start, end in arcs:
            space.add_ellipse(center, spokes[major].tolist(), ratio, start, end, style)
        return
    plane = OCS(normal)
    center, first = plane.from_wcs(center), plane.from_wcs(spokes[0].tolist())
    if curve.arcs is None:
        space.add_circle(center, curve.radius, style)
    else:
        for start, end in np.degrees(curve.arcs + math.atan2(first.y, first.x)) % 360:
            space.add_arc(center, curve.radius, start, end, dxfattribs=style)
