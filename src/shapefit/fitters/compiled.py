"""Fit a built-in shape with the compiled solvers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.checks import check_values
from ..data.sampling import ends_of
from ..data.sources import NO_ERRORS, NO_WEIGHTS, ArraySource, Source, is_local
from ..errors import FitError
from ..noise.bands.sums import Bands
from ..noise.pieces import Piece, join_pieces, keep_from_array
from ..noise.sample import HEAD, SIZE, room_for, solve_and_sample
from ..results.fit import Fit
from ..shapes._shape import ShapeSpec
from ..solvers import state, status
from ..solvers.compiled_model import LOST_PIVOT
from ..solvers.solve import solve_one
from .assessment import sigma_excludes_rival
from .base import Fitter, Shortcut, choose_method, refuse_axis_errors, refuse_other_shapes
from .bound_solver import COUNT, STATUS, BoundSolver
from .lazy_fit import LazyFit
from .outlines import fit_outline, is_closed_outline
from .remote import present
from .scatter import Scatter

_METHODS = {"direct": state.DIRECT, "taubin": state.TAUBIN, "hyper": state.HYPER}
SCATTER_ROUTINES = ("solve", "scatter", "rescatter")
_ITERATIONS = 1000  # most fits take five; a valley as flat as a short noisy arc's takes hundreds

_LOST_PIVOT_OF_START = 1e-10  # a start needs fewer digits than a closed form
_LOST_PIVOT_OF_SCATTER = 1e-2  # principal axes want every singular value in full

_GROUPS_AT_ONCE, _SEARCHED_GROUPS_AT_ONCE = 1024, 64  # a search costs a hundred closed forms


class CompiledFitter(Fitter):
    spec: ShapeSpec
    is_thread_safe = has_solver = True
    _solver_class = BoundSolver
    _drops_bad_start = True  # and tries its own

    def __init__(self, spec: ShapeSpec, method: str | None, fixed: Mapping[str, Any]) -> None:
        self.spec, self.compiled_model, self.fixed = spec, spec.compiled_model, fixed
        self.name, self.columns = spec.kind.name, spec.columns
        self.method = choose_method(self.name, method, spec.kind._methods)
        self._named_method = method
        self.is_geometric = self.method == "geometric" or self.compiled_model.geometry.linear
        if fixed and not self.is_geometric:
            raise FitError(f"only a geometric fit can fix fields, not the {self.method} method")
        self.fixed_values, self.freedom = spec.parse_fixed(fixed)
        self.takes_start = self.is_geometric
        self.reads_once = self.compiled_model.geometry.linear or not self.is_geometric
        self.codimension = self.compiled_model.geometry.rows
        self.min_points = spec.min_points(self.freedom)
        routines = self.routines()
        self.has_closed_form = "refine" not in routines
        self.groups_at_once = _SEARCHED_GROUPS_AT_ONCE if "search" in routines else _GROUPS_AT_ONCE
        self._function_tables: dict[tuple[Any, ...], tuple[int, tuple[str, ...]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.spec, self._named_method, self.fixed)

    def routines(
        self, equations: str = "", started: bool = False, thorough: bool = False
    ) -> tuple[str, ...]:
        """What a fit calls, and so what must be compiled. `equations` is a pass for its errors."""
        compiled_model, names = self.compiled_model, [*SCATTER_ROUTINES, "canonicalize"]
        is_doubtful = bool(thorough or equations or self.fixed)
        is_refined = self.is_geometric and (is_doubtful or not compiled_model.geometry.linear)
        if not (started and is_refined):
            names += ["estimate", "from_coefficients"]
        if is_refined:
            names += ["optimize", "refine", "normal_equations", "retract", "confine"]
            names += [equations] * bool(equations) + ["restrict"] * bool(self.fixed)
            if not started and (is_doubtful or not compiled_model.has_closed_form):
                names += ["search", "guess", "distances"]
        return tuple(names)

    def link(self, routines: tuple[str, ...], weighted: bool) -> int:
        is_start = "refine" in routines and not self.compiled_model.geometry.linear
        method = _METHODS.get(self.method, 0)
        return self.compiled_model.link(
            routines, weighted, method, _LOST_PIVOT_OF_START if is_start else LOST_PIVOT
        )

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
        return self._solver_class(
            self.spec, *self._function_tables[key], self.is_geometric, options
        )

    def solver_for(self, source: Source, start: Any = None, thorough: bool = False) -> BoundSolver:
        equations, shared = "", source.shared_errors
        if source.by_axis:
            if not self.compiled_model.geometry.linear:
                refuse_axis_errors(self.name, source)
            equations = "weighted_equations" if shared is None else "shared_equations"
            equations = "correlated " * source.is_correlated + equations
        options = self.options(source.precision, start)
        options = options if shared is None else np.append(options, shared)
        return self.solver(options, source.weighted, equations, start is not None, thorough)

    def check_start(self, start: Any) -> Any:
        refuse_other_shapes(start, self.spec)
        return start if self.takes_start else super().check_start(start)

    def fit(self, source: Source, start: Any = None, rough: bool = False) -> Fit[Any]:
        solver = self.solver_for(source, start)
        bands = solver.bands_for(source.count)
        result = self._solve(solver, source, bands)
        if result[STATUS] and start is not None and self._drops_bad_start:
            return self.fit(source, None, rough)
        if result[STATUS] == status.DOUBTFUL and not rough:
            solver = self.solver_for(source, thorough=True)
            result = self._solve(solver, source, bands)
        if result[STATUS] in (status.DOUBTFUL, status.AMBIGUOUS) and (
            rough or sigma_excludes_rival(solver, result, source.unit_error)
        ):
            result[STATUS] = status.OK
        if result[STATUS] == status.OK:
            return LazyFit(solver, result, source.unit_error)._with(bands)
        method = (
            None if rough or self.fixed or self._named_method else self.spec.kind._outline_method
        )
        if method and result[STATUS] in status.UNBOUNDED and is_closed_outline(source):
            return fit_outline(CompiledFitter(self.spec, method, {}), source)
        raise self._explain(solver, result, source)

    def shortcut_for(self, source: Source) -> Shortcut:
        return self._shortcut(self.solver_for(source), source.weighted)

    def _shortcut(self, solver: BoundSolver, weighted: bool) -> Shortcut:
        table, size, columns, empty = solver.function_table, solver.size, self.columns, np.empty
        model, head, width = self.compiled_model, size + HEAD, columns + weighted

        def fit_plainly(
            points: Array, weights: Array, unit_error: float | None, options: Array = solver.options
        ) -> LazyFit | None:
            result = empty(size)
            if solve_one.run(table, points, weights, NO_ERRORS, 0, options, result):
                return None
            return LazyFit(solver, result, unit_error)

        def fit_and_sample(
            points: Array, weights: Array, unit_error: float | None, options: Array = solver.options
        ) -> LazyFit | None:
            count, bands, remote = len(points), None, 0
            if count <= SIZE:  # a call would cost 2% of a small fit
                result = empty(head + width * count)
            else:
                result = empty(size + room_for(count, columns, weighted, model.geometry.linear))
                if bands := solver.bands_for(count):
                    remote = bands.make_room(model, weighted)
            if solve_and_sample.run(
                table, points, weights, NO_ERRORS, remote, options, result, size
            ):
                return None
            fit = LazyFit(solver, result, unit_error)
            return fit._with(bands) if bands else fit

        return fit_and_sample if solver.keeps_sample else fit_plainly

    def fit_sample(self, points: Array, start: Any = None) -> Any:
        return self.fit(ArraySource(points), start if self.takes_start else None, True).shape

    def _solve(self, solver: BoundSolver, source: Source, bands: Bands | None = None) -> Array:
        """The result, followed by a sample of the points if the solver keeps one."""
        table, size, options = solver.function_table, solver.size, solver.options
        is_flat = self.compiled_model.geometry.linear
        room = room_for(source.count, self.columns, source.weighted, is_flat)
        result = np.zeros(size + room * solver.keeps_sample)
        pieces: list[Piece] | None = None
        if solver.keeps_sample and not is_local(source):
            pieces = None if keep_from_array(source, is_flat, result[size:]) else []
        with present(self.spec, solver.routines, source, pieces, bands) as (*cloud, remote):
            if solver.keeps_sample and remote <= 0:
                solve_and_sample.run(table, *cloud, remote, options, result, size)
            else:
                solve_one.run(table, *cloud, remote, options, result)
        if pieces:
            join_pieces(pieces, is_flat, result[size:])
        return result

    def distance(self, shape: Any, points: Array) -> Array:
        out = np.empty(len(points))
        shape._measure(points, out)
        return out

    def scatter_of(self, source: Source) -> Scatter | None:
        model = self.compiled_model
        function_table = model.link(
            SCATTER_ROUTINES,
            source.weighted,
            0,
            _LOST_PIVOT_OF_SCATTER if model.geometry.linear else LOST_PIVOT,
        )
        solver = BoundSolver(self.spec, function_table, SCATTER_ROUTINES, False, self.options(0))
        result = self._solve(solver, source)
        if result[STATUS] == status.TOO_FEW:
            return None
        if result[STATUS] != status.OK:
            raise self._explain(solver, result, source)
        factor = result[model.layout["factor"]].reshape(model.features, -1)
        forms = model.forms.reshape(model.features, -1)
        frame, count = result[model.layout["frame"]], int(result[COUNT])
        return Scatter(
            count, factor, source.precision, ends_of(source), frame, model.spatial, forms
        )

    def fit_scatter(self, scatter: Scatter, unit_error: float | None = None) -> Fit[Any]:
        solver = self.solver(self.options(scatter.precision, has_scatter=True))
        result, layout = np.zeros(solver.size), self.compiled_model.layout
        result[COUNT], result[layout["travel"]] = (
            scatter.n_points,
            scatter.ends[1] - scatter.ends[0],
        )
        result[layout["frame"]], result[layout["factor"]] = scatter.frame, scatter.factor.ravel()
        no_points = NO_ERRORS, NO_WEIGHTS, NO_ERRORS, 0
        if solve_one.run(solver.function_table, *no_points, solver.options, result):
            raise solver.explain(result)
        return LazyFit(solver, result, unit_error)

    def _explain(self, solver: BoundSolver, result: Array, source: Source) -> FitError:
        """The solver knows only that a sum is not finite; the points can tell in which row."""
        if result[STATUS] == status.NOT_FINITE:
            try:
                check_values(source)
            except FitError as error:
                return error
        return solver.explain(result)
