"""Fit an `ImplicitModel`. Its constraint is stated in the user's coordinates, so the points
cannot be shifted; the design matrix is reduced by chunked QR instead of being squared."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import DOUBLE_PRECISION, Array
from ..data.inputs import check_values
from ..data.sources import Chunk, Source
from ..errors import FitError
from ..implicit import ImplicitModel, ImplicitShape, difference_steps
from ..kernels import status
from ..kernels.direct import direct_coefficients
from ..kernels.fields import Kind
from ..results import Fit
from .base import Fitter, choose_method, reduced, refuse_axis_errors, triangular
from .diagnosis import failure

_BLOCK = 8192  # rows of the design matrix that stay in the cache
_ADVICE = dict.fromkeys(
    (status.NOT_UNIQUE, status.AT_INFINITY),
    "check that the features are independent on these points, and that the constraint suits "
    "them; if the points lie far from the origin, subtract their mean",
)


class Reduction(NamedTuple):
    n_points: int
    weight: float
    factor: Array  # RᵀR is the scatter of the features
    slopes: Array  # the scatter of their gradients, which only the rms needs
    steps: Array  # for differences, by axis
    farthest: float  # the largest coordinate
    precision: float


class EquationFitter(Fitter):
    def __init__(self, model: ImplicitModel, columns: int, method: str | None) -> None:
        self.model, self.name, self.columns = model, model.name, columns
        self.method = choose_method(self.name, method, ("direct",))
        self.constraint = model.constraint_for(columns)
        self.min_points = len(self.constraint) - 1

    def public_fields(self) -> dict[str, tuple[Kind, int]]:
        return {"coefficients": (Kind.NUMBERS, len(self.constraint))}

    def _nothing(self) -> Reduction:
        zeros = np.zeros(self.constraint.shape)
        return Reduction(0, 0.0, zeros, zeros, np.zeros(self.columns), 0.0, 0.0)

    def _reduce(self, precision: float, chunk: Chunk) -> Reduction:
        weights = chunk.weights if len(chunk.weights) else np.ones(len(chunk.points))
        present = np.flatnonzero(weights)
        if len(present) == 0:
            return self._nothing()
        columns = np.ascontiguousarray(chunk.points.take(present, 0).T)
        roots, steps = np.sqrt(weights[present]), difference_steps(columns)
        factors, slopes = [], np.zeros(self.constraint.shape)
        for start in range(0, len(present), _BLOCK):
            block, root = columns[:, start : start + _BLOCK], roots[start : start + _BLOCK]
            design = self.model.design(block)
            if not np.isfinite(design).all():
                row = chunk.start + present[start + np.argmin(np.isfinite(design).all(axis=0))]
                raise FitError(f"the features are not finite in row {row}")
            design *= root
            factors.append(reduced(design.T))
            for gradient in self.model.gradients(block, steps):
                gradient *= root
                slopes += gradient @ gradient.T
        return Reduction(
            len(present),
            float(roots @ roots),
            triangular(*factors),
            slopes,
            steps,
            float(abs(columns).max()),
            precision,
        )

    def summarize(self, source: Source) -> Reduction:
        refuse_axis_errors(self.name, source)
        check_values(source)
        parts = source.map(functools.partial(self._reduce, source.precision))
        return functools.reduce(self.merge, parts) if parts else self._nothing()

    def merge(self, first: Reduction, second: Reduction) -> Reduction:
        return Reduction(
            first.n_points + second.n_points,
            first.weight + second.weight,
            triangular(first.factor, second.factor),
            first.slopes + second.slopes,
            np.maximum(first.steps, second.steps),
            max(first.farthest, second.farthest),
            max(first.precision, second.precision),
        )

    def _solve(self, factor: Array) -> tuple[Array, Array, Array]:
        """The coefficients of columns scaled to about one; those scales; and C for them."""
        exponents = np.frexp(abs(factor).max(axis=0))[1]
        pairs = np.add.outer(exponents, exponents)
        constraint = np.ldexp(self.constraint, pairs[self.constraint != 0].min() - pairs)
        constraint /= abs(constraint).max()
        scaled = np.empty(len(factor))
        outcome = direct_coefficients.run(
            np.ldexp(factor, -exponents), constraint, DOUBLE_PRECISION, scaled
        )
        if outcome != status.OK:
            raise failure(outcome, self.name, advice=_ADVICE)
        return scaled, np.ldexp(1.0, -exponents), constraint

    def _shape(self, scaled: Array, scales: Array, steps: Array) -> ImplicitShape:
        leading = scaled[np.argmax(abs(scaled) > 1e-8 * abs(scaled).max())]
        a = scaled * scales * np.sign(leading)
        a /= abs(a[self.constraint.any(axis=0)]).max()
        size = a @ self.constraint @ a
        if not size > 0:
            raise failure(status.AT_INFINITY, self.name, advice=_ADVICE)
        return ImplicitShape(self.model, a / math.sqrt(size), steps)

    def fit_sample(self, points: Array, start: Any = None) -> Any:
        design = self.model.design(points.T)
        if not np.isfinite(design).all():
            raise FitError("the features are not finite")
        scaled, scales, _ = self._solve(triangular(design.T))
        return self._shape(scaled, scales, difference_steps(points.T))

    def conclude(self, summary: Reduction) -> Fit[Any]:
        if summary.n_points < self.min_points:
            raise failure(status.TOO_FEW, self.name, summary.n_points, self.min_points)
        scaled, scales, constraint = self._solve(summary.factor)
        factor, slopes = summary.factor * scales, (summary.slopes * scales).T * scales
        _, values, vectors = np.linalg.svd(factor)
        is_narrow = summary.precision > DOUBLE_PRECISION  # the solver allows for float64 itself
        rounding = summary.precision * summary.farthest * is_narrow
        if values[-2] <= rounding * math.sqrt(abs(vectors[-2] @ slopes @ vectors[-2])):
            raise failure(status.NOT_UNIQUE, self.name, advice=_ADVICE)
        gradient = math.sqrt(abs(scaled @ slopes @ scaled))
        if gradient**2 <= 4e-16 * abs(scaled) @ abs(slopes) @ abs(scaled):  # it holds everywhere
            raise failure(status.NOT_UNIQUE, self.name, advice=_ADVICE)
        # Rounding must not be all that makes aᵀCa positive, as with an ellipse on a parabola.
        noise = DOUBLE_PRECISION / 8 * math.hypot(*scaled) + rounding * gradient
        doubt = noise * math.hypot(*(vectors[:-1] @ constraint @ scaled / values[:-1]))
        if scaled @ constraint @ scaled <= 4 * doubt:
            raise failure(status.AT_INFINITY, self.name, advice=_ADVICE)
        rms = math.hypot(*(factor @ scaled)) / gradient
        fit = Fit(self._shape(scaled, scales, summary.steps), rms, summary.n_points)
        blur = DOUBLE_PRECISION / 8 * math.hypot(*scaled) / gradient
        if blur > max(0.01 * rms, 1e-12 * summary.farthest):
            fit.notes = (
                f"This far from the origin, coefficients place the shape only to about {blur:.1g}. "
                "Subtract a nearby point from the points first.",
            )
        return fit
