"""Read many small NumPy arrays by their addresses. From Python that costs more than fitting them.

The layout of an array object is part of NumPy's binary interface (`PyArrayObject_fields`).
"""

from typing import Any

from numba import types

from .compiler import entry
from .memory import INT, INTEGER_ARRAY, after, copy, data_of, integers_at, reinterpreter

_TYPE, _DATA, _RANK, _SHAPE, _, _, _DTYPE, _FLAGS = range(
    object.__basicsize__ // 8 - 1, object.__basicsize__ // 8 + 7
)
_CONTIGUOUS = 1  # NPY_ARRAY_C_CONTIGUOUS
_narrow_at = reinterpreter(types.CPointer(types.int32))
_bytes_at = reinterpreter(types.CPointer(types.uint8))


@entry(types.boolean(INT, INTEGER_ARRAY))
def find_bounds(objects: int, bounds: Any) -> bool:
    """Write the rows at which each object would end if all were joined. The first is an array.

    False unless all are contiguous, and like the first in all but their length.
    """
    first, ends = integers_at(integers_at(objects)[0]), after(data_of(bounds), 1)
    rank, end = _narrow_at(after(first, _RANK))[0], 0
    for i in range(bounds.size - 1):
        array = integers_at(integers_at(objects)[i])
        if array[_TYPE] != first[_TYPE] or array[_DTYPE] != first[_DTYPE]:
            return False
        is_contiguous = _narrow_at(after(array, _FLAGS))[0] & _CONTIGUOUS
        if not is_contiguous or _narrow_at(after(array, _RANK))[0] != rank:
            return False
        for axis in range(1, rank):
            if integers_at(array[_SHAPE])[axis] != integers_at(first[_SHAPE])[axis]:
                return False
        end += integers_at(array[_SHAPE])[0]
        ends[i] = end
    return True


@entry(types.none(INT, INTEGER_ARRAY, INT, INT))
def join_arrays(objects: int, bounds: Any, row_size: int, out: int) -> None:
    """Copy the bytes of arrays that passed `find_bounds`, end to end, to the address `out`."""
    ends = data_of(bounds)
    for i in range(bounds.size - 1):
        data = integers_at(integers_at(objects)[i])[_DATA]
        place = out + (ends[i] - ends[0]) * row_size
        copy(_bytes_at(data), _bytes_at(place), (ends[i + 1] - ends[i]) * row_size)
