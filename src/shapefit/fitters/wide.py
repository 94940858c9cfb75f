"""Fit a line in more dimensions than code is compiled for."""

import math
from typing import Any

import numpy as np

from ..data.sources import Source
from ..results.fit import Fit
from ..shapes._shape import Shape, spec_of
from ..solvers import status
from ..solvers.fields import Kind
from .base import Fitter, choose_method, refuse_axis_errors, refuse_other_shapes
from .diagnosis import failure
from .scatter import Scatter, linear_scatter


class WideLineFitter(Fitter):
    is_thread_safe = True

    def __init__(self, kind: type[Shape], columns: int, method: str | None) -> None:
        self._line, self.name, self.columns = spec_of(kind, columns), kind.name, columns
        self.method = choose_method(self.name, method, kind._methods)
        self.min_points, self.codimension = 2, columns - 1

    def check_start(self, start: Any) -> None:
        refuse_other_shapes(start, self._line)  # a right one is of no use: there is one minimum

    def public_fields(self) -> dict[str, tuple[Kind, int]]:
        return self._line.public_fields()

    def scatter_of(self, source: Source) -> Scatter | None:
        refuse_axis_errors(self.name, source)
        return linear_scatter(source)

    def fit_scatter(self, scatter: Scatter, unit_error: float | None = None) -> Fit[Any]:
        if scatter.n_points < self.min_points:
            raise failure(status.TOO_FEW, self.name, scatter.n_points, self.min_points)
        centroid, (direction, *_), (first, *others) = scatter.principal_axes()
        weight = scatter.weight
        rounding = scatter.precision * (abs(centroid).max() * weight**0.5 + first)
        if first - others[0] <= rounding:
            raise failure(status.IDENTICAL if first <= rounding else status.NOT_UNIQUE, self.name)
        shape = self._line.build(np.concatenate([centroid, direction]))
        misses, dof = math.hypot(*others), (scatter.n_points - 2) * self.codimension
        fit = Fit(shape, misses / weight**0.5, scatter.n_points, dof=dof)
        if unit_error is not None:
            fit.chi2 = (misses / unit_error) ** 2
        if unit_error is not None or dof > 0:
            error = unit_error or misses / math.sqrt(dof)
            # Noise adds to the spread along the line too, where it fixes nothing.
            errors = error / np.array(
                [weight**0.5, first - misses / self.codimension * misses / first]
            )
            sideways = np.eye(self.columns) - np.outer(direction, direction)
            fit.covariance = np.kron(np.diag(errors**2), sideways)
            by_field = np.outer(errors, np.sqrt(abs(np.diag(sideways))))
            fit.stderr = dict(zip(self._line.places, by_field, strict=True))
        return fit
