"""Fit a built-in shape with the compiled solvers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.checks import check_values
from ..data.sampling import ends_of
from ..data.sources import NO_ERRORS, NO_WEIGHTS, ArraySource, Source
from ..errors import FitError
from ..results.fit import Fit
from ..shapes._shape import ShapeSpec
from ..solvers import state, status
from ..solvers.fields import Kind
from ..solvers.merging import merge_scatters
from ..solvers.solve import solve_one
from .base import Fitter, choose_method, refuse_axis_errors
from .bound_solver import COUNT, STATUS, BoundSolver
from .diagnosis import failure
from .fixed import parse_fixed
from .lazy_fit import LazyFit
from .remote import present
from .summaries import Summary

_METHODS = {"direct": state.DIRECT, "taubin": state.TAUBIN, "hyper": state.HYPER}
_SCATTER = ("solve", "scatter", "rescatter")
_ITERATIONS = 1000


class CompiledFitter(Fitter):
    def __init__(self, spec: ShapeSpec, method: str | None, fixed: Mapping[str, Any]) -> None:
        self.spec, self.compiled_model, self.fixed = spec, spec.compiled_model, fixed
        self.name, self.columns = spec.kind.name, spec.columns
        self.method = choose_method(self.name, method, spec.kind._methods)
        self.is_geometric = self.method == "geometric" or self.compiled_model.geometry.linear
        if fixed and not self.is_geometric:
            raise FitError(f"only a geometric fit can hold fields, not the {self.method} method")
        self.fixed_values, self.freedom = parse_fixed(spec, fixed)
        self.takes_start = self.is_geometric
        self.reads_once = self.compiled_model.geometry.linear or not self.is_geometric
        self.codimension = self.compiled_model.geometry.rows
        self.min_points = max(-(-self.freedom // self.codimension), 1)
        self._function_tables: dict[tuple[Any, ...], tuple[int, tuple[str, ...]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledFitter, (self.spec, self.method, self.fixed)

    def routines(
        self, equations: str = "", started: bool = False, thorough: bool = False
    ) -> tuple[str, ...]:
        """What a fit calls, and so what must be compiled. `equations` is a pass for its errors."""
        compiled_model, names = self.compiled_model, [*_SCATTER, "canonicalize"]
        is_doubtful = bool(thorough or equations or self.fixed)
        is_refined = self.is_geometric and (is_doubtful or not compiled_model.geometry.linear)
        if not (started and is_refined):
            names += ["estimate", "from_coefficients"]
        if is_refined:
            names += ["optimize", "refine", "normal_equations", "retract"]
            names += [equations] * bool(equations) + ["restrict"] * bool(self.fixed)
            if not started and (is_doubtful or not compiled_model.has_closed_form):
                names += ["search", "guess", "distances"]
        return tuple(names)

    def link(self, routines: tuple[str, ...], weighted: bool) -> int:
        is_start = "refine" in routines and not self.compiled_model.geometry.linear
        method = _METHODS.get(self.method, 0)
        return self.compiled_model.link(routines, weighted, method, 1e-10 if is_start else 1e-7)

    def options(self, precision: float, start: Any = None, has_scatter: bool = False) -> Array:
        """A `state.Settings`, and the fields that follow it."""
        options = precision, self.freedom, start is not None, _ITERATIONS, has_scatter
        fixed_values = self.fixed_values.tolist()
        return np.array(
            [*options, *fixed_values, *(fixed_values if start is None else start._values.tolist())]
        )

    def solver(self, options: Array, weighted: bool = False, *needs: Any) -> BoundSolver:
        """`needs` are the arguments of `routines`."""
        key = weighted, *needs
        if key not in self._function_tables:
            routines = self.routines(*needs)
            self._function_tables[key] = self.link(routines, weighted), routines
        return BoundSolver(self.spec, *self._function_tables[key], self.is_geometric, options)

    def solver_for(self, source: Source, start: Any = None, thorough: bool = False) -> BoundSolver:
        equations, shared = "", source.shared_errors
        if source.by_axis:
            if self.compiled_model.geometry.axis_row is None:
                refuse_axis_errors(self.name, source)
            equations = "weighted_equations" if shared is None else "shared_equations"
        if start is not None:
            self.check_start(start)
        options = self.options(source.precision, start)
        options = options if shared is None else np.append(options, shared)
        return self.solver(options, source.weighted, equations, start is not None, thorough)

    def check_start(self, start: Any) -> None:
        if getattr(start, "_spec", None) is not self.spec:
            raise FitError(f"start must be a {self.name} for {self.columns} columns, not {start!r}")
        if not self.is_geometric:
            raise FitError(f"the {self.method} method needs no start; leave it out")

    def fit(self, source: Source, start: Any = None, rough: bool = False) -> Fit[Any]:
        solver = self.solver_for(source, start)
        result = self._solve(solver, source)
        if result[STATUS] and start is not None:  # the start may be at fault, and not the points
            return self.fit(source, None, rough)
        if result[STATUS] == status.DOUBTFUL and not rough:
            solver = self.solver_for(source, thorough=True)
            result = self._solve(solver, source)
        if result[STATUS] not in (status.OK, status.DOUBTFUL):
            raise self.explain(result, source)
        return LazyFit(solver, result, source.unit_error)

    def fit_sample(self, points: Array, start: Any = None) -> Any:
        return self.fit(ArraySource(points), start if self.takes_start else None, True).shape

    def _solve(self, solver: BoundSolver, source: Source) -> Array:
        result = np.zeros(solver.size)
        with present(self.spec, solver.routines, source) as (points, weights, errors, remote):
            solve_one.run(
                solver.function_table, points, weights, errors, remote, solver.options, result
            )
        return result

    def explain(self, result: Array, source: Source | None = None) -> FitError:
        outcome = int(result[0])
        if outcome == status.NOT_FINITE and source is not None:
            try:
                check_values(source)
            except FitError as error:
                return error
        return failure(
            outcome, self.name, int(result[COUNT]), self.min_points, self.spec.kind._advice
        )

    def distance(self, shape: Any, points: Array) -> Array:
        out = np.empty(len(points))
        shape._measure(points, out)
        return out

    def public_fields(self) -> dict[str, tuple[Kind, int]]:
        return self.spec.public_fields()

    def summarize(self, source: Source, lost_pivot: float = 1e-7) -> Summary | None:
        function_table = self.compiled_model.link(_SCATTER, source.weighted, 0, lost_pivot)
        result = self._solve(
            BoundSolver(self.spec, function_table, _SCATTER, False, self.options(0)), source
        )
        if result[STATUS] == status.TOO_FEW:
            return None
        if result[STATUS] != status.OK:
            raise self.explain(result, source)
        return Summary.read(self.compiled_model, result, source.precision, ends_of(source))

    def merge(self, first: Summary, second: Summary) -> Summary:
        compiled_model, ends = self.compiled_model, np.array([first.ends[0], second.ends[1]])
        earlier, later = first.as_result(compiled_model), second.as_result(compiled_model)
        result = np.zeros(len(earlier))
        merge_scatters.run(compiled_model.link(()), earlier, later, result)
        return Summary.read(compiled_model, result, max(first.precision, second.precision), ends)

    def conclude(self, summary: Summary) -> Fit[Any]:
        solver = self.solver(self.options(summary.precision, has_scatter=True))
        result = summary.as_result(self.compiled_model)
        if solve_one.run(
            solver.function_table, NO_ERRORS, NO_WEIGHTS, NO_ERRORS, 0, solver.options, result
        ):
            raise self.explain(result)
        return LazyFit(solver, result, None)
