"""Answer the compiled search for a model that lives in Python."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..errors import FitError
from ..fitters.base import Fitter
from ..jit.callback import view
from .hypotheses import FIT, MEASURE


class PythonModel:
    """Keeps the shapes to which the search refers by number."""

    def __init__(self, fitter: Fitter, table: Array, rows: NDArray[np.int64], room: Array) -> None:
        self._fitter, self._table, self._rows, self._room = fitter, table, rows, room
        self._shapes: dict[float, Any] = {}
        self._made = 0
        self.last_failure: FitError | None = None

    @property
    def best(self) -> Any:
        return self._shapes[self._room[0]]

    def __call__(self, request: Any) -> None:
        task, address, first, count = request[:4]
        state = view(address, 1)
        if task == MEASURE:
            rows = slice(first, first + count)
            with np.errstate(all="ignore"):  # wild hypotheses and blurred points are expected
                self._room[2:][rows] = self._fitter.distance(
                    self._shapes[state[0]], self._table[rows]
                )
        elif task == FIT:
            state[0] = self._fit(count)

    def _fit(self, count: int) -> float:
        if count < self._fitter.min_points:
            return math.nan
        try:
            with np.errstate(all="ignore"):
                shape = self._fitter.fit_sample(self._table[self._rows[:count]])
        except FitError as error:
            self.last_failure = error
            return math.nan
        if len(self._shapes) > 64:  # the search looks back no further than a local optimisation
            kept = {*list(self._shapes)[-32:], self._room[0]}
            self._shapes = {key: old for key, old in self._shapes.items() if key in kept}
        self._made += 1
        self._shapes[self._made] = shape
        return self._made
