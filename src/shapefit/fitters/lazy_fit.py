"""The `Fit` that reads a solver's result only as far as the user asks."""

from functools import cached_property
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..results.fit import Fit
from ..results.sensitivity import factor_covariance
from ..results.uncertainty import Errors, roll_error, truncation_share
from ..shapes._shape import Shape
from ..solvers.fields import Kind
from .bound_solver import COST, COUNT, RMS, SPREAD, BoundSolver


def _errors_of(
    solver: BoundSolver, shape: Shape, result: Array, variance: float, scatter: float
) -> Errors:
    compiled_model, free = solver.spec.compiled_model, solver.freedom
    names = ["normal_equations"] * (not solver.is_refined) + ["restrict"] * (
        free < compiled_model.freedom
    )
    function_table, rows = (
        compiled_model.link(("retract", "canonicalize", *names)),
        np.zeros((compiled_model.size, free + 1)),
    )
    options = solver.is_refined, solver.options, result, variance, scatter
    is_sound = not free or factor_covariance.run(function_table, *options, rows)
    if not is_sound and not solver.is_refined and rows.any():
        factor = result[compiled_model.layout["factor"]].reshape(compiled_model.features, -1)
        turns = compiled_model.kinds == Kind.DIRECTION
        rows[turns] *= roll_error(factor[1:, 1:], variance) / np.linalg.norm(rows[turns, -1])
    return Errors(shape, rows, solver.is_fixed)


class LazyFit(Fit[Any]):
    """Building the shape costs as much as a small fit, and the errors more."""

    __slots__ = ("_result", "_shape", "_solver", "_unit_error")
    _remarks: tuple[str, ...] = ()

    def __init__(self, solver: BoundSolver, result: Array, unit_error: float | None) -> None:
        self._solver = solver
        self._result = result
        self._unit_error = unit_error
        self._shape: Any = None

    @property  # a `cached_property` takes a lock, which costs a third of a small fit
    def shape(self) -> Any:  # type: ignore[override]
        if self._shape is None:
            solver = self._solver
            self._shape = solver.spec.build(self._result[solver.fields])
        return self._shape

    @property
    def rms(self) -> float:  # type: ignore[override]
        return float(self._result.item(RMS))

    @property
    def n_points(self) -> int:  # type: ignore[override]
        return int(self._result.item(COUNT))

    @property
    def _spare(self) -> int:
        return self.n_points * self._solver.spec.compiled_model.geometry.rows - self._solver.freedom

    @property
    def _scale(self) -> float:
        return float(self._result[self._solver.frame][self._solver.spec.columns])

    @property
    def _known_variance(self) -> float | None:
        """Of a residual with weight one, as the solver sees it."""
        if self._unit_error is None:
            return None
        error = 1.0 if self._solver.by_axis else self._unit_error / self._scale
        return error * error / float(self._result[self._solver.frame][-1])

    @property
    def dof(self) -> int | None:  # type: ignore[override]
        return self._spare if self._solver.is_geometric else None

    @property
    def chi2(self) -> float | None:  # type: ignore[override]
        variance, cost = self._known_variance, self._result[-1 if self._solver.by_axis else COST]
        return None if variance is None else float(cost) / (variance or 5e-324)

    @cached_property
    def _estimate(self) -> Errors | None:
        solver, result, compiled_model = (
            self._solver,
            self._result,
            self._solver.spec.compiled_model,
        )
        variance, kept = self._known_variance, 1.0
        if not solver.is_geometric or (variance is None and self._spare <= 0):
            return None
        if self.threshold is not None:
            kept = truncation_share(self.rms / self.threshold, compiled_model.geometry.rows)
        if variance is None:
            variance = result[COST] / self._spare / kept
        is_flat = compiled_model.geometry.linear and not solver.by_axis
        scatter = result[COST] / compiled_model.geometry.rows if is_flat else 0.0
        return _errors_of(solver, self.shape, result, variance / kept, scatter)

    @cached_property
    def covariance(self) -> Array | None:  # type: ignore[override]
        return self._estimate.covariance() if self._estimate else None

    @cached_property
    def stderr(self) -> dict[str, Any] | None:  # type: ignore[override]
        return self._estimate.by_field() if self._estimate else None

    @property
    def notes(self) -> tuple[str, ...]:
        spread = self._result[SPREAD] * self._scale
        note = self._estimate.weakness(spread) if self._estimate else None
        return (*self._remarks, note) if note else self._remarks

    @notes.setter
    def notes(self, remarks: tuple[str, ...]) -> None:
        self._remarks = remarks

    def _add_note(self, sentence: str) -> None:
        self._remarks += (sentence,)
