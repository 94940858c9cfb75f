"""Fit a line in more dimensions than code is compiled for."""

import math
from typing import Any

import numpy as np

from ..data.sources import Source
from ..results.fit import Fit
from ..shapes._shape import Shape, spec_of
from ..solvers import status
from ..solvers.fields import Kind
from .base import Fitter, choose_method, refuse_axis_errors
from .diagnosis import failure
from .moments import Moments, decompose, merge_moments, moments_of


class WideLineFitter(Fitter):
    def __init__(self, kind: type[Shape], columns: int, method: str | None) -> None:
        self.spec, self.name, self.columns = spec_of(kind, columns), kind.name, columns
        self.method = choose_method(self.name, method, kind._methods)
        self.min_points, self.codimension = 2, columns - 1

    def public_fields(self) -> dict[str, tuple[Kind, int]]:
        return self.spec.public_fields()

    def summarize(self, source: Source) -> Moments | None:
        refuse_axis_errors(self.name, source)
        return moments_of(source)

    def merge(self, first: Moments, second: Moments) -> Moments:
        return merge_moments(first, second)

    def conclude(self, moments: Moments) -> Fit[Any]:
        if moments.n_points < 2:
            raise failure(status.TOO_FEW, self.name, moments.n_points, 2)
        (first, *others), (direction, *_) = decompose(moments)
        rounding = moments.precision * (abs(moments.center).max() * moments.weight**0.5 + first)
        if first - others[0] <= rounding:
            raise failure(status.IDENTICAL if first <= rounding else status.NOT_UNIQUE, self.name)
        shape = self.spec.build(np.concatenate([moments.center, direction]))
        misses, spare = math.hypot(*others), (moments.n_points - 2) * self.codimension
        fit = Fit(shape, misses / moments.weight**0.5, moments.n_points)
        if moments.unit_error is not None:
            fit.chi2, fit.dof = (misses / moments.unit_error) ** 2, spare
        if moments.unit_error is not None or spare > 0:
            error = moments.unit_error or misses / math.sqrt(spare)
            errors = error / np.array(
                [moments.weight**0.5, first - misses / self.codimension * misses / first]
            )
            sideways = np.eye(self.columns) - np.outer(direction, direction)
            fit.covariance = np.kron(np.diag(errors**2), sideways)
            by_field = np.outer(errors, np.sqrt(abs(np.diag(sideways))))
            fit.stderr = dict(zip(self.spec.places, by_field, strict=True))
        return fit
