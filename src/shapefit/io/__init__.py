"""Read points from files.

`opening` hands a file to the module for its format, in `text` or `formats`, which opens it as a
`Table`. `columns` picks the coordinates, and `gathering` joins their batches into one array.
"""

import os
import re
import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Literal

from ..data.arrays import Array
from ..errors import FitError
from .loading import load
from .table import Request

_FLAG = re.compile(r"--(columns|decimal|sheet) ([^\s;]+)")


def read_points(
    path: str | os.PathLike[str],
    *,
    columns: str | Sequence[str | int] | None = None,
    skip_invalid: bool = False,
    decimal: Literal["point", "comma"] | None = None,
    sheet: str | None = None,
    samples: int | None = None,
) -> Array:
    """Read a table or a point cloud as a float64 array of shape (n, d), in the file's order.

    The formats are text tables (CSV, TSV, TXT, XYZ, PTS, ASC), XLSX, Parquet, NPY, PLY, PCD,
    LAS, LAZ, E57, PTX, STL, OBJ and OFF, each also packed by gzip, bzip2 or zstd. The path "-" is
    standard input. Rows that are left out are counted in a warning.

    Args:
        path: The file.
        columns: The coordinates, where the file does not make them plain: a list of names or of
            indices from 0, or one string as on the command line ("x,y", or "2,3" counting from 1).
        skip_invalid: Drop the rows that have a bad cell, instead of refusing the file.
        decimal: The decimal mark, where "1,234" could be read either way.
        sheet: The worksheet, where a workbook has several tables.
        samples: For a mesh, this many points spread evenly over its faces, in place of its
            distinct vertices.

    Raises:
        FitError: The file is unreadable, damaged or ambiguous. The message says where.

    >>> import pathlib, tempfile
    >>> import shapefit as sf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "holes.csv")
    ...     _ = path.write_text("Nr;Y [mm];X [mm]\\n1;2,5;10\\n2;4,25;12\\n")
    ...     sf.read_points(path).tolist()
    [[10.0, 2.5], [12.0, 4.25]]
    """
    if samples is not None and not (
        isinstance(samples, Real) and samples >= 1 and samples % 1 == 0
    ):
        raise FitError(f"samples must be a positive whole number, not {samples!r}")
    request = Request(
        columns=columns,
        skip_invalid=skip_invalid,
        decimal=decimal,
        sheet=sheet,
        samples=None if samples is None else int(samples),
    )
    try:
        loaded = load(path, request)
    except FitError as error:
        # Messages are worded for the command line; a program needs the keywords.
        message = _FLAG.sub(r'\1="\2"', str(error)).replace("--skip-invalid", "skip_invalid=True")
        raise FitError(message) from error.__cause__
    for note in loaded.notes:
        warnings.warn(note, stacklevel=2)
    return loaded.points
