"""Write tables and point clouds: whole or not at all, and with text kept as text."""

import csv
import io
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..errors import FitError
from .numerals import is_number

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PLY_TYPES = {"float64": "double", "float32": "float", "int32": "int"}


def printable(text: str) -> str:
    """The text with the characters that would steer a terminal spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def inert(text: str) -> str:
    """The text as a CSV cell that no spreadsheet runs as a formula."""
    text = printable(text)
    return "'" + text if text.lstrip().startswith(tuple("=+-@")) and not is_number(text) else text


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
    file: BinaryIO, types: Mapping[str, str], count: int, batches: Iterable[Sequence[NDArray[Any]]]
) -> None:
    """Write `count` vertices, with a property for each name in `types`, as binary PLY."""
    properties = "".join(f"property {_PLY_TYPES[kind]} {name}\n" for name, kind in types.items())
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {count}\n{properties}end_header\n"
    )
    file.write(header.encode())
    record = np.dtype(list(types.items())).newbyteorder("<")
    for columns in batches:
        records = np.empty(len(columns[0]), record)
        for name, values in zip(types, columns, strict=True):
            records[name] = values
        file.write(records.data)
