"""Read many small NumPy arrays by their addresses. From Python that costs more than fitting them.

The layout of an array object is part of NumPy's binary interface (`PyArrayObject_fields`).
"""

from typing import Any

import numpy as np

from .compiler import entry, inlined
from .memory import Integers, after, copy, data_of, location_of, reader_of
from .types import BOOL, INT, INTEGER_ARRAY, VOID

# Places in an array object, in words. The type is the last word of any Python object's header.
_TYPE, _DATA, _RANK, _SHAPE, _, _, _DTYPE, _FLAGS = range(
    object.__basicsize__ // 8 - 1, object.__basicsize__ // 8 + 7
)
_CONTIGUOUS = 1  # NPY_ARRAY_C_CONTIGUOUS
_words_at, _narrow_at, _bytes_at = reader_of(np.int64), reader_of(np.int32), reader_of(np.uint8)


@inlined
def _object(objects: int, i: int) -> Integers:
    """The words of object i in an array of Python objects."""
    words: Integers = _words_at(_words_at(objects, i + 1)[i], _FLAGS + 1)
    return words


@inlined
def _narrow_member(array: Integers, word: int) -> int:
    """A member that is a C `int`."""
    member: int = _narrow_at(location_of(after(array, word)), 1)[0]
    return member


@entry(BOOL(INT, INTEGER_ARRAY))
def find_bounds(objects: int, bounds: Any) -> bool:
    """Write the rows at which each object would end if all were joined. The first is an array.

    False unless all are contiguous, and like the first in all but their length.
    """
    first, ends = _object(objects, 0), after(data_of(bounds), 1)
    rank, end = _narrow_member(first, _RANK), 0
    for i in range(bounds.size - 1):
        array = _object(objects, i)
        if array[_TYPE] != first[_TYPE] or array[_DTYPE] != first[_DTYPE]:
            return False
        is_contiguous = _narrow_member(array, _FLAGS) & _CONTIGUOUS
        if not is_contiguous or _narrow_member(array, _RANK) != rank:
            return False
        for axis in range(1, rank):
            if _words_at(array[_SHAPE], rank)[axis] != _words_at(first[_SHAPE], rank)[axis]:
                return False
        end += _words_at(array[_SHAPE], rank)[0]
        ends[i] = end
    return True


@entry(VOID(INT, INTEGER_ARRAY, INT, INT))
def join_arrays(objects: int, bounds: Any, row_size: int, out: int) -> None:
    """Copy the bytes of arrays that passed `find_bounds`, end to end, to the address `out`."""
    ends = data_of(bounds)
    for i in range(bounds.size - 1):
        data = _object(objects, i)[_DATA]
        place = out + (ends[i] - ends[0]) * row_size
        size = (ends[i + 1] - ends[i]) * row_size
        copy(_bytes_at(data, size), _bytes_at(place, size), size)
