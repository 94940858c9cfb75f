"""LAS and LAZ point clouds (ASPRS, "LAS Specification 1.4 R15"), read by laspy."""

import math
import struct
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO

import laspy
import numpy as np
from laspy.vlrs.known import vlr_factory

from ...errors import FitError
from ..table import (
    BATCH_ROWS,
    MAX_LINE,
    SAMPLE_ROWS,
    Columns,
    Request,
    Table,
    array_table,
    counted,
    truncated,
)
from .las_units import units_of
from .records import bytes_left, check_count

# Of the public header: where the points start, and the number of variable-length records.
_OFFSET_AND_RECORDS = struct.Struct("<96xII")
_VLR_HEADER_SIZE = 54
_EXTENDED_VLR_HEADER = struct.Struct("<2x16sHQ32x")  # who defined it, its number and its length
_POINTWISE = b"\1\0"  # the compressor of LASzip 1, which has no chunks
_MOST_EXTENDED_VLRS = 1000  # files have a handful; a damaged count must not cause a long search
_FULL_TURN = 360


def open_table(file: BinaryIO, request: Request) -> Table:
    size = bytes_left(file)
    # laspy trusts these two numbers, and would read or loop for as long as they say.
    points_offset, vlr_count = _OFFSET_AND_RECORDS.unpack(file.read(_OFFSET_AND_RECORDS.size))
    if not vlr_count * _VLR_HEADER_SIZE <= points_offset <= size:
        raise FitError("it is shorter than its header says, so it is truncated or damaged")
    file.seek(0)
    reader = laspy.open(file, closefd=False, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs)
    header = reader.header
    if header.are_points_compressed:
        _check_compression(file, header, size)
    else:
        end = header.start_of_first_evlr if header.number_of_evlrs else size
        check_count(header.point_count, header.point_format.size, min(end, size) - points_offset)
    notes: list[str] = []
    height_factor = _height_factor(header, _extended_records(file, header, size), request, notes)
    file.seek(points_offset)
    # In lower case, laspy gives the coordinates scaled and offset.
    names = ["x", "y", "z", *list(header.point_format.dimension_names)[3:]]
    first = reader.read_points(SAMPLE_ROWS)

    def column(points: Any, name: str) -> Any:
        values = np.asarray(points[name])
        return values * height_factor if name == "z" and height_factor != 1 else values

    def read(wanted: Sequence[int]) -> Iterator[Columns]:
        held = withheld = 0
        for points in chain([first], reader.chunk_iterator(BATCH_ROWS)):
            held += len(points)
            is_withheld = np.asarray(points["withheld"], bool)  # "synonymous with deleted"
            withheld += int(is_withheld.sum())
            kept = ~is_withheld if is_withheld.any() else slice(None)
            yield {i: column(points, names[i])[kept] for i in wanted}
        if held < header.point_count:
            raise truncated(header.point_count, held)
        if withheld:
            notes.append(f"Left out {counted(withheld, 'point')} that the file marks as withheld.")

    table = array_table(names, read, {i: column(first, name) for i, name in enumerate(names)})
    table.notes = notes
    return table


def _height_factor(header: Any, extended: list[Any], request: Request, notes: list[str]) -> float:
    """What brings z into the unit of x and y."""
    is_angular, plan, height = units_of([*header.vlrs, *extended])
    if is_angular:
        # Projected points are often left with the system that they had before.
        could_be_degrees = np.abs([header.mins[:2], header.maxs[:2]]).max() <= _FULL_TURN
        if could_be_degrees and request.columns is None:
            raise FitError(
                "its x and y are longitude and latitude in degrees, which are angles, not lengths;"
                " project them to a map grid, or pass --columns x,y,z to take them as they are"
            )
        return 1.0
    if plan is None or height is None or math.isclose(plan.metres, height.metres):
        return 1.0
    notes.append(f"Converted z from {height.name} to {plan.name}, the unit of x and y.")
    return height.metres / plan.metres


def _extended_records(file: BinaryIO, header: Any, size: int) -> list[Any]:
    """Those after the points that describe the reference system. Others may hold gigabytes."""
    records, position = [], header.start_of_first_evlr
    for _ in range(min(header.number_of_evlrs, _MOST_EXTENDED_VLRS)):
        if position + _EXTENDED_VLR_HEADER.size > size:
            break
        file.seek(position)
        author, number, length = _EXTENDED_VLR_HEADER.unpack(file.read(_EXTENDED_VLR_HEADER.size))
        position = file.tell() + length
        if author.startswith(b"LASF_Projection") and length <= MAX_LINE:
            records.append(vlr_factory(laspy.VLR("LASF_Projection", number, "", file.read(length))))
    return records


def _check_compression(file: BinaryIO, header: Any, size: int) -> None:
    """Refuse what lazrs would panic at, or abort for want of memory."""
    import lazrs  # noqa: F401 (so that its absence is reported as a missing extra)

    def number_at(position: int, length: int) -> int:
        file.seek(min(position, size))
        return int.from_bytes(file.read(length), "little")

    check_count(header.point_count, 0, 0)
    if any(record.record_data.startswith(_POINTWISE) for record in header.vlrs.get("LasZipVlr")):
        raise FitError(
            "it has the compression of LASzip 1, which is not read; save it again with a current"
            " LASzip, PDAL or CloudCompare"
        )
    # The points start with the position of the chunk table: a version, and then the count.
    table = number_at(header.offset_to_point_data, 8)
    if table == 2**64 - 1:  # A writer that could not seek back has put the position at the end.
        table = number_at(size - 8, 8)
    if table > header.offset_to_point_data and number_at(table + 4, 4) > size:
        raise FitError("its index of chunks is damaged or truncated")
