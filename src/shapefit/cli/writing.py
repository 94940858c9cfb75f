"""Write tables and point clouds: whole or not at all, and with text kept as text."""

import csv
import io
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..errors import FitError
from .escaping import inert


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    cells = ([inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue()


@contextmanager
def whole_file(path: str) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # A pipe cannot be replaced.
            with open(path, "wb") as file:
                yield file
            return
        target = Path(path).resolve()
        draft = target.with_name(f".shapefit-{os.urandom(6).hex()}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FitError(f"cannot write {path}: {error.strerror or error}") from None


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
