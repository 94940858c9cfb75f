"""Write the covered parts of shapes to files that mesh viewers and CAD programs open."""

import os
from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from ..data.extras import require
from ..data.whole_file import whole_file
from ..errors import FitError
from ..fitting.pairing import pair
from ..results.extents import Extent
from .dxf import write_dxf
from .items import item_of, with_distinct_names
from .meshes import write_obj, write_ply

_WRITERS = {".ply": write_ply, ".obj": write_obj, ".dxf": write_dxf}


def export(
    path: str | os.PathLike[str], fits: Any, points: Any, *, by: ArrayLike | None = None
) -> None:
    """Write the part of each shape that its points cover, as a .ply, .obj or .dxf file.

    `fits`, `points` and `by` are as for `plot`. The file appears only once it is complete.

    >>> import pathlib, tempfile, shapefit as sf
    >>> points = [(0, 0, 0), (2, 0, 0), (2, 1, 0), (0, 1, 0)]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "floor.obj")
    ...     sf.export(path, {"floor": sf.fit(sf.Plane, points)}, points)
    ...     path.read_text().splitlines()[1]
    'o floor'
    """
    check_format(path)
    table, parts = pair(fits, points, by)
    extents = []
    for part in parts:
        if not part.is_drawable:
            raise FitError(f"cannot export {type(part.fit.shape).__name__}: it is not a shape")
        if (extent := part.extent(table)) is None:
            raise FitError(f"{part.label!r} has none of the points; pass those that were fitted")
        extents.append((part.label, extent))
    write_extents(path, extents)


def check_format(path: str | os.PathLike[str]) -> str:
    """The suffix of a file that can be written, in lower case."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in _WRITERS:
        raise FitError(f"cannot export to {path}: its name must end in {', '.join(_WRITERS)}")
    if suffix == ".dxf":
        require("ezdxf", "dxf", "DXF needs an extra")
    return suffix


def write_extents(path: str | os.PathLike[str], extents: Iterable[tuple[str, Extent]]) -> None:
    """Write each extent under its name."""
    write = _WRITERS[check_format(path)]
    items = [item_of(number, *named) for number, named in enumerate(extents, 1)]
    with whole_file(os.fspath(path)) as file:
        write(file, with_distinct_names(items))
