"""The Point Cloud Library's PCD files."""

import math
import struct
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...errors import FitError
from ..table import Request, Table, check_width
from ..text.blocks import read_blocks
from ..text.layout import Layout
from ..text.tables import open_body
from .records import bytes_left, check_count, mapped_table, read_header, record_table

# LZF's longest match copies 264 bytes and takes 3.
_BEST_COMPRESSION = 88


def open_table(file: BinaryIO, request: Request) -> Table:
    lines = read_header(file, "DATA")
    header = {keyword: words for keyword, *words in lines}
    # The oldest files say COLUMNS, and leave out all that has a default.
    fields = header.get("FIELDS") or header["COLUMNS"]
    repeats = [int(word) for word in header.get("COUNT", ["1"] * len(fields))]
    check_width(sum(map(abs, repeats)))
    factors = header.get("POINTS") or [*header["WIDTH"], *header.get("HEIGHT", [])]
    count = math.prod(map(int, factors))
    types, sizes = header.get("TYPE", "F" * len(fields)), header.get("SIZE", "4" * len(fields))
    kinds = [f"<{letter.lower()}{size}" for letter, size in zip(types, sizes, strict=True)]
    names = [name for name, n in zip(fields, repeats, strict=True) for _ in range(n)]

    encoding = lines[-1][1].lower()
    if encoding == "ascii":
        layout = Layout(names, range(len(names)), len(lines) + 1, declared=count)
        table = open_body(read_blocks(file), layout, request.skip_invalid, nan_ok=True)
        table.single_columns = np.flatnonzero(np.repeat(kinds, repeats) == "<f4").tolist()
    elif encoding == "binary":
        record = np.dtype([("", kind) for kind in np.repeat(kinds, repeats)])
        table = record_table(file, names, record, count)
    elif encoding == "binary_compressed":
        table = mapped_table(names, _decompressed(file, kinds, repeats, count))
    else:
        raise FitError(f"its DATA is {encoding!r}, not ascii, binary or binary_compressed")
    table.nan_is_no_return = True
    return table


def _decompressed(
    file: BinaryIO, kinds: Sequence[str], repeats: Sequence[int], count: int
) -> list[NDArray[Any]]:
    import lzf

    # The fields are stored one after another, each for all the points.
    fields = [np.dtype((kind, (n,))) for kind, n in zip(kinds, repeats, strict=True)]
    point_size = sum(field.itemsize for field in fields)
    packed_size, size = struct.unpack("<II", file.read(8))
    check_count(count, point_size, size)
    if packed_size > bytes_left(file) or size > _BEST_COMPRESSION * packed_size:
        raise FitError(f"it is too short for the {count:,} points it declares, so it is truncated")
    data = lzf.decompress(file.read(packed_size), size)
    columns: list[NDArray[Any]] = []
    offset = 0
    for field in fields:
        columns.extend(np.frombuffer(data, field, count, offset).T)
        offset += count * field.itemsize
    return columns
