"""E57 scans (ASTM E2807), read by pye57: all of them, each moved by its pose."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, BinaryIO

import numpy as np
import pye57
from pye57 import libe57

from ...data.arrays import Array
from ...errors import FitError
from ..compression import check_expansion
from ..table import Columns, Request, Table, array_table, truncated
from .records import bytes_left
from .scans import posed

_CARTESIAN = ["cartesianX", "cartesianY", "cartesianZ"]
_SPHERICAL = ["sphericalRange", "sphericalAzimuth", "sphericalElevation"]
_POSITION_NAMES = ["x", "y", "z", "scan"]
_ROWS = 1 << 14  # read at a time, so that the arrays stay in the cache


def open_table(file: BinaryIO, request: Request) -> Table:
    size = bytes_left(file)
    with pye57.E57(file.name) as source:
        scans = [source.get_header(i) for i in range(source.scan_count)]
        fields = [scan.point_fields for scan in scans if scan.point_count]
        count = sum(scan.point_count for scan in scans)
        is_single = all(map(_is_single, scans))
    if not count:
        raise FitError("it holds no points")
    # A field that never changes takes no bits at all, so a small file can claim any count.
    check_expansion(size, count * len(_CARTESIAN) * np.dtype(float).itemsize, "it may be damaged")
    others = [
        name
        for name in fields[0]
        if not name.startswith(("cartesian", "spherical")) and all(name in own for own in fields)
    ]
    names = [*_POSITION_NAMES, *others]

    def read(wanted: Sequence[int]) -> Iterator[Columns]:
        extras = [names[i] for i in set(wanted) if i >= len(_POSITION_NAMES)]
        done = 0
        with pye57.E57(file.name) as source:
            for number in range(source.scan_count):
                with closing(_scan(source, number, extras)) as parts:
                    for part in parts:
                        yield {i: part[names[i]] for i in wanted}
                        done += len(part["x"])
                        file.seek(size * done // count)  # its position is what shows progress
        if done < count:
            raise truncated(count, done)

    table = array_table(names, read, dict.fromkeys(range(len(names)), np.zeros(0)))
    table.nan_is_no_return = True
    table.single_columns = range(len(_CARTESIAN)) if is_single else ()
    return table


def _is_single(header: Any) -> bool:
    if _CARTESIAN[0] not in header.point_fields:
        return False
    x = libe57.StructureNode(header.points.prototype())[_CARTESIAN[0]]
    return isinstance(x, libe57.FloatNode) and bool(x.precision() == libe57.E57_SINGLE)


def _scan(source: Any, number: int, extras: Sequence[str]) -> Generator[dict[str, Any], None, None]:
    """The columns of one scan, some rows at a time, with NaN in a cell that has no return."""
    header = source.get_header(number)
    is_cartesian = set(_CARTESIAN) <= set(header.point_fields)
    state = "cartesianInvalidState" if is_cartesian else "sphericalInvalidState"
    coordinates = _CARTESIAN if is_cartesian else _SPHERICAL
    states = [state] if state in header.point_fields else []
    # A scanner cannot see its own centre, but a cloud that was never a scan may have a point there.
    is_raw_scan = not is_cartesian or "rowIndex" in header.point_fields
    rotation, translation = _pose(header.node)
    for fields in _records(source, header, [*coordinates, *states, *extras]):
        local = np.array([fields[name] for name in coordinates])
        local = local if is_cartesian else _from_spherical(*local)
        x, y, z = posed(local, rotation, translation, zero_is_no_return=is_raw_scan)
        if states:
            x[fields[state] != 0] = np.nan
        yield {**fields, "x": x, "y": y, "z": z, "scan": np.full(len(x), number + 1)}


def _records(source: Any, header: Any, names: Sequence[str]) -> Iterator[Mapping[str, Array]]:
    """The fields as doubles, in arrays that are used again for each batch."""
    if not header.point_count:
        return
    arrays, buffers = np.empty((len(names), _ROWS)), libe57.VectorSourceDestBuffer()
    for name, array in zip(names, arrays, strict=True):
        buffers.append(libe57.SourceDestBuffer(source.image_file, name, array, _ROWS, True, True))
    with closing(header.points.reader(buffers)) as reader:
        while count := reader.read():
            yield dict(zip(names, arrays[:, :count], strict=True))


def _from_spherical(distance: Array, azimuth: Array, elevation: Array) -> Array:
    level = distance * np.cos(elevation)
    return np.array(
        [level * np.cos(azimuth), level * np.sin(azimuth), distance * np.sin(elevation)]
    )


def _pose(scan: Any) -> tuple[Array, Array]:
    """The rotation matrix and the translation. Their numbers are named, and come in any order."""

    def numbers(part: str, names: str, default: Sequence[float]) -> Array:
        if not scan.isDefined(f"pose/{part}"):
            return np.array(default)
        return np.array([scan["pose"][part][name].value() for name in names], float)

    quaternion = numbers("rotation", "wxyz", (1, 0, 0, 0))
    w, *axis = quaternion / (np.linalg.norm(quaternion) or 1)
    cross = np.cross(np.eye(3), axis)
    return np.eye(3) + 2 * (w * cross + cross @ cross), numbers("translation", "xyz", (0, 0, 0))
