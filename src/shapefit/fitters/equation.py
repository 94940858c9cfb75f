"""Fit an `ImplicitModel`. Its constraint is stated in the user's coordinates, so the points
cannot be shifted; the design matrix is reduced by chunked QR instead of being squared."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import DOUBLE_PRECISION, Array
from ..data.checks import check_values
from ..data.sources import Chunk, Source
from ..errors import FitError
from ..models.equation import solve_equation
from ..models.implicit import ImplicitModel, blocks_of
from ..models.implicit_shape import ImplicitShape
from ..models.reduction import reduce_design
from ..models.stencil import choose_steps
from ..results.fit import Fit
from ..solvers import status
from ..solvers.fields import Kind
from .base import Fitter, choose_method, merged, refuse_axis_errors, triangular
from .diagnosis import failure

_ADVICE = dict.fromkeys(
    (status.NOT_UNIQUE, status.AT_INFINITY),
    "check that the features are independent on these points, and that the constraint suits "
    "them; if the points lie far from the origin, subtract their mean",
)


class Reduction(NamedTuple):
    n_points: int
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

    def _reduce(self, precision: float, chunk: Chunk) -> Reduction | None:
        points, rows = chunk.points, np.flatnonzero(chunk.weights)
        if len(chunk.weights):
            points, roots = points.take(rows, 0), np.sqrt(chunk.weights[rows])
        else:
            roots = np.ones(len(points))
        if len(points) == 0:
            return None
        blocks, steps = blocks_of(points), np.empty(self.columns)
        farthest = choose_steps.run(points, steps)
        factors, slopes = (
            np.empty((len(blocks), *self.constraint.shape)),
            np.zeros(self.constraint.shape),
        )
        for block, factor in zip(blocks, factors, strict=True):
            design = self.model.design(points[block], steps)
            if (bad := reduce_design.run(design, roots[block], steps, factor, slopes)) >= 0:
                row = rows[block][bad] if len(rows) else block.start + bad
                raise FitError(f"the features are not finite in row {chunk.start + row}")
        factor = triangular(*factors) if blocks[1:] else factors[0]
        return Reduction(len(points), factor, slopes, steps, farthest, precision)

    def summarize(self, source: Source) -> Reduction | None:
        refuse_axis_errors(self.name, source)
        check_values(source)
        return merged(self.merge, source.map(functools.partial(self._reduce, source.precision)))

    def merge(self, first: Reduction, second: Reduction) -> Reduction:
        return Reduction(
            first.n_points + second.n_points,
            triangular(first.factor, second.factor),
            first.slopes + second.slopes,
            np.maximum(first.steps, second.steps),
            max(first.farthest, second.farthest),
            max(first.precision, second.precision),
        )

    def conclude(self, summary: Reduction) -> Fit[Any]:
        if summary.n_points < self.min_points:
            raise failure(status.TOO_FEW, self.name, summary.n_points, self.min_points)
        out, is_narrow = np.empty(len(self.constraint) + 2), summary.precision > DOUBLE_PRECISION
        rounding = summary.precision * summary.farthest * is_narrow
        outcome = solve_equation.run(summary.factor, summary.slopes, self.constraint, rounding, out)
        if outcome != status.OK:
            raise failure(outcome, self.name, advice=_ADVICE)
        rms, blur = out[-2:].tolist()
        fit = Fit(ImplicitShape(self.model, out[:-2], summary.steps), rms, summary.n_points)
        if blur > max(0.01 * rms, 1e-12 * summary.farthest):
            fit.notes = (
                f"This far from the origin, coefficients place the shape only to about {blur:.1g}. "
                "Subtract a nearby point from the points first.",
            )
        return fit
