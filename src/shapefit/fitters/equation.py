"""Fit an `ImplicitModel`. Its constraint is stated in the user's coordinates, so the points
cannot be shifted; the design matrix is reduced by chunked QR instead of being squared."""

import functools
from typing import Any

import numpy as np

from ..data.arrays import DOUBLE_PRECISION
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
from .base import Fitter, choose_method, refuse_axis_errors
from .diagnosis import failure
from .scatter import Scatter, merge_all, reduced

_ADVICE = dict.fromkeys(
    (status.NOT_UNIQUE, status.AT_INFINITY),
    "check that the features are independent on these points, and that the constraint suits "
    "them; if the points lie far from the origin, subtract their mean",
)


class EquationFitter(Fitter):
    def __init__(self, model: ImplicitModel, columns: int, method: str | None) -> None:
        self.model, self.name, self.columns = model, model.name, columns
        self.method = choose_method(self.name, method, ("direct",))
        self.constraint = model.constraint_for(columns)
        self.min_points = len(self.constraint) - 1

    def public_fields(self) -> dict[str, tuple[Kind, int]]:
        return {"coefficients": (Kind.NUMBERS, len(self.constraint))}

    def _reduce(self, precision: float, chunk: Chunk) -> Scatter | None:
        points, rows = chunk.points, np.flatnonzero(chunk.weights)
        if len(chunk.weights):
            points, roots = points.take(rows, 0), np.sqrt(chunk.weights[rows])
        else:
            roots = np.ones(len(points))
        if len(points) == 0:
            return None
        blocks, steps = blocks_of(points), np.empty(self.columns)
        farthest = choose_steps.run(points, steps)
        factors, gradients = (
            np.empty((len(blocks), *self.constraint.shape)),
            np.zeros(self.constraint.shape),
        )
        for block, factor in zip(blocks, factors, strict=True):
            design = self.model.design(points[block], steps)
            if (bad := reduce_design.run(design, roots[block], steps, factor, gradients)) >= 0:
                row = rows[block][bad] if len(rows) else block.start + bad
                raise FitError(f"the features are not finite in row {chunk.start + row}")
        factor = reduced(*factors) if blocks[1:] else factors[0]
        return Scatter(
            len(points),
            factor,
            precision,
            points[[0, -1]],
            gradients=gradients,
            steps=steps,
            farthest=farthest,
        )

    def scatter_of(self, source: Source) -> Scatter | None:
        refuse_axis_errors(self.name, source)
        check_values(source)
        return merge_all(source.map(functools.partial(self._reduce, source.precision)))

    def fit_scatter(self, scatter: Scatter, unit_error: float | None = None) -> Fit[Any]:
        if scatter.n_points < self.min_points:
            raise failure(status.TOO_FEW, self.name, scatter.n_points, self.min_points)
        out, is_narrow = np.empty(len(self.constraint) + 2), scatter.precision > DOUBLE_PRECISION
        rounding = scatter.precision * scatter.farthest * is_narrow
        outcome = solve_equation.run(
            scatter.factor, scatter.gradients, self.constraint, rounding, out
        )
        if outcome != status.OK:
            raise failure(outcome, self.name, advice=_ADVICE)
        rms, blur = out[-2:].tolist()
        fit = Fit(ImplicitShape(self.model, out[:-2], scatter.steps), rms, scatter.n_points)
        if blur > max(0.01 * rms, 1e-12 * scatter.farthest):
            fit.notes = (
                f"This far from the origin, coefficients place the shape only to about {blur:.1g}. "
                "Subtract a nearby point from the points first.",
            )
        return fit
