"""Fit an `ImplicitModel`: from the scatter of its features, and then perhaps as a `Model` is."""

from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.sampling import ends_of
from ..data.sources import NO_ERRORS, NO_WEIGHTS, Source
from ..errors import FitError
from ..models.diagnosis import LAST_ERROR
from ..results.fit import Fit
from ..solvers import status
from ..solvers.solve import solve_one
from .bound_solver import COUNT, SPREAD, STATUS
from .compiled import SCATTER_ROUTINES
from .diagnosis import failure
from .formula import FormulaFitter, FormulaSolver
from .lazy_fit import LazyFit
from .scatter import Scatter


class _EquationSolver(FormulaSolver):
    def explain(self, result: Array) -> FitError:
        spec, outcome, count = self.spec, int(result[STATUS]), int(result[COUNT])
        needed = spec.min_points(self.freedom)
        return failure(outcome, spec.model.name, count, needed, spec.kind._advice)

    def not_finite(self, row: str | None) -> FitError:
        if row:
            return FitError(f"the features are not finite in {row}")
        if self.is_geometric:
            return FitError("the equation that fits best has no point near some of the points")
        return failure(status.NOT_FINITE, self.spec.model.name)


class EquationFitter(FormulaFitter):
    _solver_class = _EquationSolver

    def routines(
        self, equations: str = "", started: bool = False, thorough: bool = False
    ) -> tuple[str, ...]:
        if self.is_geometric:
            return *SCATTER_ROUTINES[1:], *super().routines(equations)
        return *SCATTER_ROUTINES, "canonicalize"

    def _equations_for(self, source: Source) -> str:
        if source.by_axis and not self.is_geometric:
            raise FitError('errors that differ by axis need method="geometric"')
        return super()._equations_for(source)

    def fit(self, source: Source, start: Any = None, rough: bool = False) -> Fit[Any]:
        return _noted(super().fit(source, start, rough=True))  # a doubt is only a note

    def scatter_of(self, source: Source) -> Scatter | None:
        self._equations_for(source)
        solver = _EquationSolver(
            self.spec,
            self.link(SCATTER_ROUTINES, source.weighted),
            SCATTER_ROUTINES,
            False,
            self.options(0),
        )
        result, layout, size = (
            self._solve(solver, source),
            self.compiled_model.layout,
            self.spec.size,
        )
        if result[STATUS] == status.TOO_FEW:
            return None
        if result[STATUS] != status.OK:
            raise self._explain(solver, result, source)
        factor, gradients = (result[layout[name]][: size * size] for name in ("factor", "gram"))
        return Scatter(
            int(result[COUNT]),
            factor.reshape(size, size),
            source.precision,
            ends_of(source),
            gradients=gradients,
            farthest=result[SPREAD],
        )

    def fit_scatter(self, scatter: Scatter, unit_error: float | None = None) -> Fit[Any]:
        solver = self.solver(self.options(scatter.precision, has_scatter=True))
        result, layout = np.zeros(solver.size), self.compiled_model.layout
        result[COUNT], result[SPREAD] = scatter.n_points, scatter.farthest
        result[layout["factor"]] = scatter.factor.ravel()
        result[layout["gram"]][: scatter.gradients.size] = scatter.gradients
        no_points = NO_ERRORS, NO_WEIGHTS, NO_ERRORS, 0
        outcome = solve_one.run(solver.function_table, *no_points, solver.options, result)
        if outcome not in (status.OK, status.DOUBTFUL):
            raise solver.explain(result)
        return _noted(LazyFit(solver, result, unit_error))


def _noted(fit: Any) -> Fit[Any]:
    if fit._result[LAST_ERROR] > 0:
        fit._add_note(
            "This far from the origin, coefficients place the shape only to about "
            f"{fit._result[LAST_ERROR]:.1g}. Subtract a nearby point from the points first."
        )
    found: Fit[Any] = fit
    return found
