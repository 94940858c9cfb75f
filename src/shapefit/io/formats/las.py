"""LAS and LAZ point clouds, read by laspy."""

import struct
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import BinaryIO

import laspy
import numpy as np

from ..errors import FitError
from .records import bytes_left, check_count
from .table import BATCH_ROWS, SAMPLE_ROWS, Columns, Request, Table, array_table, truncated

_VLR_HEADER_SIZE = 54


def open_table(file: BinaryIO, request: Request) -> Table:
    size = bytes_left(file)
    # laspy trusts these two numbers, and would read or loop for as long as they say.
    points_offset, vlr_count = struct.unpack_from("<II", file.read(104), 96)
    if not vlr_count * _VLR_HEADER_SIZE <= points_offset <= size:
        raise FitError("it is shorter than its header says, so it is truncated or damaged")
    file.seek(0)
    reader = laspy.open(file, closefd=False, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs)
    header = reader.header
    if header.are_points_compressed:
        import lazrs  # noqa: F401 (so that its absence is reported as a missing extra)

        check_count(header.point_count, 0, 0)
        _check_chunk_table(file, points_offset, size)
    else:
        end = header.start_of_first_evlr if header.number_of_evlrs else size
        check_count(header.point_count, header.point_format.size, min(end, size) - points_offset)
    # In lower case, laspy gives the coordinates scaled and offset.
    names = ["x", "y", "z", *list(header.point_format.dimension_names)[3:]]
    first = reader.read_points(SAMPLE_ROWS)

    def read(wanted: Sequence[int]) -> Iterator[Columns]:
        held = 0
        for points in chain([first], reader.chunk_iterator(BATCH_ROWS)):
            held += len(points)
            yield {column: np.asarray(points[names[column]]) for column in wanted}
        if held < header.point_count:
            raise truncated(header.point_count, held)

    return array_table(names, read, {i: np.asarray(first[name]) for i, name in enumerate(names)})


def _check_chunk_table(file: BinaryIO, points_offset: int, size: int) -> None:
    """lazrs allocates for as many chunks as the file claims, and aborts if it cannot."""

    def number_at(position: int, length: int) -> int:
        file.seek(min(position, size))
        return int.from_bytes(file.read(length), "little")

    table = number_at(points_offset, 8)
    if table == 2**64 - 1:  # A writer that could not seek back has put the position at the end.
        table = number_at(size - 8, 8)
    if table > points_offset and number_at(table + 4, 4) > size:
        raise FitError("its index of chunks is damaged or truncated")
    file.seek(points_offset)
