"""NumPy's NPY files: an (n, d) array, or records with named fields."""

from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from ...errors import FitError
from ..table import Request, Table, check_width
from .records import bytes_left, check_count, mapped_table, record_table


def open_table(file: BinaryIO, request: Request) -> Table:
    major, _ = npy.read_magic(file)
    read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.hasobject:
        raise FitError("it holds pickled objects, which are never loaded; save an array of numbers")
    if dtype.names and len(shape) == 1:
        return record_table(file, dtype.names, dtype, shape[0])
    if len(shape) == 3 and shape[1] == 1:  # An OpenCV contour.
        shape = (shape[0], shape[2])
    if len(shape) != 2 or dtype.kind not in "iuf" or shape[1] < 2:
        raise FitError(f"it holds {dtype} of shape {shape}, not real numbers of shape (n, d)")
    count, width = shape
    check_width(width)
    check_count(count, width * dtype.itemsize, bytes_left(file))
    array = np.memmap(file, dtype, "r", file.tell(), shape, "F" if is_fortran else "C")
    return mapped_table([""] * width, list(array.T))
