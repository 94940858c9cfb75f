"""A sequence of arrays of different lengths, and runs of it joined end to end."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import real_array
from ..errors import FitError
from ..jit.arrays import find_bounds, join_arrays


class Ragged:
    """`bounds` holds the row at which each part would start if all were joined, then the end."""

    def __init__(self, parts: Any, name: str) -> None:
        self.parts, self._name = parts, name
        self.bounds = np.zeros(len(parts) + 1, np.int64)
        self._is_stacked = isinstance(parts, np.ndarray) and parts.ndim > 1
        if self._is_stacked:
            self.bounds[:] = np.arange(len(parts) + 1) * parts.shape[1]
            return
        self.parts = parts = np.fromiter(parts, object, len(parts))
        first = parts[0] if len(parts) else None
        is_array = type(first) is np.ndarray and first.ndim > 0 and first.dtype.kind in "fiu"
        self._is_alike = is_array and find_bounds.run(parts.ctypes.data, self.bounds)
        if not self._is_alike:
            try:
                np.cumsum(np.fromiter(map(len, parts), np.int64, len(parts)), out=self.bounds[1:])
            except TypeError:
                raise FitError(f"each group must have an array of {name}") from None

    def joined(self, start: int, stop: int) -> NDArray[Any]:
        """An error unless the parts have one type, since each type has its own rounding."""
        parts, bounds = self.parts[start:stop], self.bounds[start : stop + 1]
        if self._is_stacked:
            return real_array(parts.reshape(-1, *parts.shape[2:]), self._name)
        if not self._is_alike:
            return np.concatenate([real_array(part, self._name) for part in parts], casting="no")
        row = parts[0].shape[1:]
        out = np.empty((bounds[-1] - bounds[0], *row), parts[0].dtype)
        join_arrays.run(parts.ctypes.data, bounds, out.itemsize * math.prod(row), out.ctypes.data)
        return out
