"""A function that only Python can evaluate, as one node of a graph. Its slopes are differences."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .graph import Item
from .symbols import Value, node

_STEP = math.ulp(1.0) ** (1 / 3)  # of a scale; it balances truncation against rounding
_BEND = 1e-3  # a second difference above this share of the first: the step is too long
_FAINT = 1e-8  # a difference below this share of the values: the step is too short
_RESIZE, _MOST_RESIZES = 30.0, 12  # the factor is below the gap between those two tests


class Opaque:
    """`function(*numbers)` takes floats and equally long arrays, and gives a table with one result
    a row and one point a column."""

    def __init__(self, function: Callable[..., Any], is_slope: bool = False) -> None:
        self.function, self._is_slope = function, is_slope
        self.slope = functools.cache(self._slope)

    def results(self, arguments: Sequence[Value], count: int) -> list[Any]:
        call = node(self, *arguments)
        return [node(Item(i), call) for i in range(count)]

    def _slope(self, place: int) -> "Opaque":
        # A second derivative only speeds an iteration up, and is too noisy to choose a step by.
        tries = 1 if self._is_slope else _MOST_RESIZES
        return Opaque(functools.partial(_difference, self.function, place, tries), is_slope=True)


def _first_step(x: Any) -> float:
    """By the extent of a coordinate, and no shorter than suits its rounding."""
    finite = np.asarray(x)[np.isfinite(x)]
    size = float(abs(finite).max(initial=0)) or 1.0
    extent = float(np.ptp(finite)) if finite.size else 0.0
    return float(_STEP * (np.cbrt(extent * size * size) if extent > _STEP * size else size))


def _total_size(values: Any) -> float:
    """The sum of the sizes of those that are finite."""
    total = abs(values).sum()
    return float(total if np.isfinite(total) else abs(values[np.isfinite(values)]).sum())


def _difference(function: Callable[..., Any], place: int, tries: int, *arguments: Any) -> Any:
    """Central, with a step that suits the function; one-sided at the edge of its domain."""
    x, here = arguments[place], function(*arguments)
    step, last_factor = _first_step(x), 1.0
    for _ in range(tries):
        high, low = x + step, x - step
        ahead = function(*arguments[:place], high, *arguments[place + 1 :])
        behind = function(*arguments[:place], low, *arguments[place + 1 :])
        change, bend = _total_size(ahead - behind), _total_size(ahead - 2 * here + behind)
        is_faint = max(change, bend) <= _FAINT * _total_size(here)
        factor = _RESIZE if is_faint else 1 / _RESIZE if bend > _BEND * change else 1.0
        if factor == 1 or (factor - 1) * (last_factor - 1) < 0:
            break
        step, last_factor = step * factor, factor
    slopes = (ahead - behind) / (high - low)
    if np.isfinite(slopes.sum()):
        return slopes
    has_ahead, has_behind = np.isfinite(ahead), np.isfinite(behind)
    rise = np.where(has_ahead, ahead, here) - np.where(has_behind, behind, here)
    return rise / (np.where(has_ahead, high, x) - np.where(has_behind, low, x))
