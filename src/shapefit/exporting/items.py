"""What every format writes of a shape: a name, a colour, and faces or paths in space."""

import colorsys
import re
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..errors import FitError
from ..golden import GOLDEN
from ..results.extents import Extent, columns_of
from ..results.extents.meshes import Mesh, joined

_LONGEST_NAME = 200  # a DXF layer's may have 255 characters, and takes a number if it repeats
_SATURATION, _BRIGHTNESS = 0.65, 0.9  # plain on both a black and a white ground


class Item(NamedTuple):
    number: int  # from 1, as in `--labels`
    name: str
    color: tuple[int, ...]  # red, green and blue, up to 255
    extent: Extent
    mesh: Mesh
    paths: list[Array]


def in_space(points: Array) -> Array:
    """Points of the plane get a z of zero."""
    return np.pad(points, [(0, 0), (0, 3 - points.shape[1])])


def item_of(number: int, label: str, extent: Extent) -> Item:
    shape = extent.shape
    spatial = columns_of(shape) - shape.timed
    if spatial not in (2, 3):
        raise FitError(f"only shapes in 2D or 3D can be exported, not a {shape.name} in {spatial}D")
    # Anything else would end a name, or a line, in one of the formats.
    name = re.sub(r"[^\w.+-]", "_", label)[:_LONGEST_NAME] or str(number)
    rgb = colorsys.hsv_to_rgb(number * GOLDEN % 1, _SATURATION, _BRIGHTNESS)
    paths = [in_space(path[:, :spatial]) for path in extent.paths or ()]
    mesh = extent.mesh() if extent.paths is None else joined([])
    return Item(number, name, tuple(round(255 * share) for share in rgb), extent, mesh, paths)


def with_distinct_names(items: list[Item]) -> list[Item]:
    """Programs merge the objects or layers that share a name, in upper or lower case."""
    seen, distinct = {"0", "defpoints"}, []  # the layers that every drawing has
    for item in items:
        name = item.name
        while name.lower() in seen:
            name = f"{name}_{item.number}"
        seen.add(name.lower())
        distinct.append(item._replace(name=name))
    return distinct
