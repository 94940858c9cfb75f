"""The geometric fit of a conic: that of its features as an `ImplicitModel`, about its points."""

import dataclasses
import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.checks import check_values
from ..data.sampling import sample_of
from ..data.sources import Source
from ..models.implicit import ImplicitModel
from ..results.fit import Fit
from ..shapes._shape import ShapeSpec
from ..shapes.conic import Conic
from .compiled import CompiledFitter
from .equation import EquationFitter
from .lazy_fit import LazyFit

_FRAME_SAMPLE = 32  # points; any place among them serves as the origin
_QUADRATIC = 3  # the first coefficients, which no shift changes


class _ConicEquation(ImplicitModel):
    name = Conic.name


def _features(x: Any, y: Any) -> tuple[Any, ...]:
    return x * x, x * y, y * y, x, y, 1


_EQUATION = _ConicEquation(_features)


def _shift(origin: Array) -> Array:
    """The matrix that takes coefficients about this origin to those about zero."""
    x, y = origin.tolist()
    matrix = np.eye(6)
    matrix[3:, :3] = [[-2 * x, -y, 0], [0, -x, -2 * y], [x * x, x * y, y * y]]
    matrix[5, 3:5] = -x, -y
    return matrix


class _ConicFit(LazyFit):
    """Its solver found the coefficients about an origin of its own."""

    def __init__(self, fit: Any, origin: Array, scale: float, is_scaled: bool) -> None:
        """`is_scaled` tells that a fixed coefficient has set the scale and sign of the others."""
        super().__init__(fit._solver, fit._result, fit._unit_error)
        self._origin, self._is_scaled, self._own = origin, is_scaled, fit.shape.coefficients
        self._sign = -1.0 if not is_scaled and self._own[0] + self._own[2] < 0 else 1.0
        self.shape = Conic._placed(self._sign * self._own, origin, scale)

    @cached_property
    def covariance(self) -> Array | None:  # type: ignore[override]
        if not self._errors:
            return None
        slopes, factor = _shift(self._origin), self._errors.factors[0, :, :-1]
        if not self._is_scaled:
            length = np.linalg.norm(a := slopes @ self._own)
            slopes = (slopes - np.outer(a, a @ slopes) / length**2) / length
        return np.asarray((slopes @ factor) @ (slopes @ factor).T)

    @cached_property
    def stderr(self) -> dict[str, Any] | None:  # type: ignore[override]
        covariance = self.covariance
        return None if covariance is None else {"coefficients": np.sqrt(covariance.diagonal())}


class GeometricConicFitter(CompiledFitter):
    """To a search for inliers it is the conic's default method, and only its own fits differ."""

    def __init__(self, spec: ShapeSpec, method: str | None, fixed: Mapping[str, Any]) -> None:
        super().__init__(spec, None, {})
        self._equation = EquationFitter(_EQUATION._spec_for(2), method, fixed)
        self.method, self.min_points = "geometric", self._equation.min_points
        self.has_closed_form = self.has_solver = self.reads_once = False
        values = self._equation.fixed_values
        self._is_scaled = bool(np.nan_to_num(values).any())
        self._may_shift = not self._is_scaled and np.isnan(values[_QUADRATIC:]).all()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.spec, self.method, self._equation.fixed)

    def check_start(self, start: Any) -> Any:
        return self.first_guess(start)

    def solver_for(self, *_: Any, **__: Any) -> Any:
        return None

    def shortcut_for(self, source: Source) -> Any:
        return None

    def fit(self, source: Any, start: Any = None, rough: bool = False) -> Fit[Any]:
        origin, scale = np.zeros(2), 1.0
        if self._may_shift and len(points := sample_of(source, _FRAME_SAMPLE)[0].points):
            with np.errstate(all="ignore"):
                origin = points.sum(axis=0) / len(points)
                scale = float(abs(points - origin).max()) or 1.0
            if not math.isfinite(scale):
                check_values(source)
        if start is not None:
            start = self._equation.spec.build(start._about(origin.tolist()))
        try:
            fit = self._equation.fit(
                dataclasses.replace(source, points=source.points - origin), start
            )
        except ValueError:
            check_values(source)  # so that a bad row is shown as the user gave it
            raise
        return _ConicFit(fit, origin, scale, self._is_scaled)
