"""Write tables and point clouds, with text kept as text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..data.text import printable

# A spreadsheet that expects semicolons starts a cell after each.
_FORMULA = re.compile(r"(^|;)(?=\s*(?:[=@＝＠＋－]|[-+](?![\d.,]+(?:[eE][-+]?\d+)?$)))")


def inert(text: str) -> str:
    """The text as a CSV cell that no spreadsheet runs as a formula."""
    return printable(_FORMULA.sub(r"\1'", text) if _FORMULA.search(text) else text)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    cells = ([inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue()


def write_csv(
    file: BinaryIO, names: Sequence[str], batches: Iterable[Sequence[NDArray[Any]]]
) -> None:
    """Write batches of columns. Text in them must already be `inert`."""
    import pyarrow as pa
    import pyarrow.csv

    file.write(csv_text([names]).encode())
    options = pyarrow.csv.WriteOptions(include_header=False)
    for columns in batches:
        pyarrow.csv.write_csv(pa.table(list(columns), names=list(names)), file, options)


def write_ply(
    file: BinaryIO, scalar: str, count: int, batches: Iterable[Sequence[NDArray[Any]]]
) -> None:
    """Write `count` vertices as binary PLY, from batches of x, y, perhaps z, and a whole number."""
    axes = "".join(f"property double {axis}\n" for axis in "xyz")
    element = f"element vertex {count}\n{axes}property int {scalar}\n"
    file.write(f"ply\nformat binary_little_endian 1.0\n{element}end_header\n".encode())
    for *coordinates, numbers in batches:
        vertices = np.zeros(len(numbers), [("point", "<f8", 3), ("number", "<i4")])
        vertices["point"][:, : len(coordinates)] = np.transpose(coordinates)
        vertices["number"] = numbers
        file.write(vertices.data)
