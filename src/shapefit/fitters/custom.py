"""Fit with a user's own object, which has `min_points`, `fit` and `distance`."""

import math
import operator
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.sources import Chunk, Source
from ..errors import FitError
from ..results.fit import Fit
from ..solvers import status
from .base import Fitter
from .diagnosis import failure


class CustomModel:
    name, dimension, timed = "model", None, False

    def __init__(self, own: Any) -> None:
        self.own = own


def _present(chunk: Chunk) -> Array:
    weights = chunk.weights
    if len(weights) and not np.all((weights == 0) | (weights == 1)):
        raise FitError("a model of your own takes no weights but 0 and 1, and no sigma")
    return chunk.points[weights > 0] if len(weights) else chunk.points


class CustomFitter(Fitter):
    def __init__(self, model: CustomModel, columns: int, method: str | None) -> None:
        self.own, self.name, self.columns, self.method = model.own, model.name, columns, "own"
        self.min_points = operator.index(self.own.min_points)
        if self.min_points < 1 or method is not None:
            raise FitError(
                "a model of your own needs min_points of at least 1, and takes no method"
            )

    def fit_sample(self, points: Array, start: Any = None) -> Any:
        try:
            shape = self.own.fit(points)
        except (ValueError, ArithmeticError) as error:  # LinAlgError is a ValueError
            raise FitError(f"the model's fit failed: {error}") from error
        if shape is None:
            raise FitError("the model's fit returned None")
        return shape

    def fit(self, source: Source, start: Any = None) -> Fit[Any]:
        points = np.concatenate([np.empty((0, self.columns)), *source.map(_present)])
        if len(points) < self.min_points:
            raise failure(status.TOO_FEW, self.name, len(points), self.min_points)
        shape = self.fit_sample(points.copy())
        return Fit(shape, math.sqrt(np.mean(self.distance(shape, points) ** 2)), len(points))

    def distance(self, shape: Any, points: Array) -> Array:
        guarded = points.view()
        guarded.flags.writeable = False  # these may be the caller's own
        distances = np.asarray(self.own.distance(shape, guarded), np.float64)
        if distances.shape != (len(points),):
            raise FitError(
                f"the model's distance must give one number a point, not shape {distances.shape}"
            )
        return distances
