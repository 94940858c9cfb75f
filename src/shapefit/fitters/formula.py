"""Fit a user's `Model`, as a built-in shape is fitted."""

import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..data.arrays import Array, as_doubles
from ..data.checks import check_values
from ..data.sampling import sample_of, spread_rows
from ..data.sources import CHUNK, NO_ERRORS, NO_WEIGHTS, ArraySource, Source
from ..errors import FitError
from ..models import diagnosis
from ..models.loci import Explicit
from ..models.starts.guide import NO_GUIDE
from ..models.starts.mending import Series
from ..models.starts.roles import has_features
from ..models.starts.scout import Attempt, Scout
from ..models.starts.taming import fit_tamed
from ..models.user_model import FormulaShape, FormulaSpec
from ..models.variants import Variant, constant_variant, split_name, variant_for
from ..noise.bands.sums import Bands
from ..results.fit import Fit
from ..solvers import state, status
from ..solvers.evaluate import run_pass
from .base import FitBy, Shortcut
from .bound_solver import COUNT, STATUS, BoundSolver
from .compiled import CompiledFitter
from .graphs import fit_graph

_LOST_PIVOT = 1e-10  # of an equation's scatter; it leaves the rms six digits, and harms no more
_ERROR_SAMPLE = 64  # points, to tell the usual errors within a power of two
_CANDIDATE_SAMPLE = 2**14  # points
_QUICK_ITERATIONS = 20  # from a shape nearby, five are usual
_EQUATIONS = "formula_equations"


class FormulaSolver(BoundSolver):
    spec: FormulaSpec

    def __init__(self, *members: Any) -> None:
        super().__init__(*members)
        self.size = self.spec.compiled_model.layout["gram"].stop

    @property
    def by_axis(self) -> bool:
        return any(name.endswith(f" {_EQUATIONS}") for name in self.routines)

    @functools.cached_property
    def is_regression(self) -> bool:
        return self.by_axis and self._variant.exact == "regression"

    @property
    def _reads_sigma_by_point(self) -> bool:
        return any(split_name(name)[0].errors == "uneven" for name in self.routines)

    @property
    def _own_options(self) -> Array:
        """See `FormulaFitter.options`."""
        return self.options[state.SETTINGS_SIZE + 2 * self.spec.size :]

    @property
    def _variant(self) -> Variant:
        """A model's axes may have any units, so its feet must be those of the fit."""
        errors = self._own_options[: self.spec.columns]
        return constant_variant(self.spec.compiled_model.locus, _coarse_shares(errors))

    @property
    def residual_pass(self) -> str:
        return self._variant.name("residuals") if self.by_axis else "residuals"

    @property
    def stretched_distances(self) -> str | None:
        is_graph = isinstance(self.spec.compiled_model.locus, Explicit)
        return self._variant.name("distances") if is_graph and self.by_axis else None

    def gated_rms(self, results: Array, usual_sigma: float | None) -> Array:
        """See `FormulaFitter.for_search`."""
        largest = self._own_options[: self.spec.columns].max()
        return super().gated_rms(results, usual_sigma or largest)

    @property
    def start(self) -> Array:
        """With the fixed values."""
        size = self.spec.size
        fixed, own = self.options[state.SETTINGS_SIZE :], self._own_options[self.spec.columns :]
        return np.where(self.is_fixed, fixed[:size], own[:size])

    def guided(self, guide: Array) -> "FormulaSolver":
        options = np.concatenate([self.options[: -len(NO_GUIDE)], guide])
        return FormulaSolver(self.spec, self.function_table, self.routines, True, options)

    def attempt(self, result: Array) -> Attempt:
        layout = self.spec.compiled_model.layout
        cost = float(result[layout["gram"]][-1])
        return Attempt(result[layout["local"]], cost, result[STATUS] == status.OK, result)

    def explain(self, result: Array) -> FitError:
        outcome, free = int(result[STATUS]), np.flatnonzero(~self.is_fixed).tolist()
        if outcome not in (status.NOT_UNIQUE, status.NOT_CONVERGED, status.AT_INFINITY):
            return super().explain(result)
        return FitError(diagnosis.explain(self.spec, outcome, self.start, result, free))

    def not_finite(self, row: str | None) -> FitError:
        """Why sound points gave no finite sums. `row` is the first with no finite value."""
        start = f"at the start, {diagnosis.describe(self.spec, self.start)}"
        if row:
            return FitError(f"the formula is not finite in {row}, {start}")
        return FitError(
            f"the formula has no finite distance from the points {start}: it overflows, or no "
            "point of it lies near some of them. Give a better start"
        )


class FormulaFitter(CompiledFitter):
    """Its solver tries other starts by itself."""

    spec: FormulaSpec
    _solver_class: type[BoundSolver] = FormulaSolver
    _drops_bad_start = False
    _stretch: Array | None = None  # the errors by axis that a search assumes
    _variant = Variant()  # of the passes that measure in them
    _fits_stretched = False  # whether a fit of points without errors assumes them too

    def __init__(self, spec: FormulaSpec, method: str | None, fixed: Mapping[str, Any]) -> None:
        super().__init__(spec, method, fixed)
        self.name, self._seed = spec.model.name, spec.defaults
        self._locus = spec.compiled_model.locus
        roles = spec.compiled_model.roles
        self.is_graph = isinstance(self._locus, Explicit) and self.codimension == 1
        self._has_features = self._locus.is_plane_graph and has_features(self._locus, roles)
        self.has_solver = not self.is_graph  # a robust fit of one must be `mended`

    def __reduce__(self) -> tuple[Any, ...]:
        own = "_seed", "_stretch", "_variant", "_fits_stretched"
        return *super().__reduce__(), {name: getattr(self, name) for name in own}

    def routines(
        self, equations: str = "", started: bool = False, thorough: bool = False
    ) -> tuple[str, ...]:
        """`equations` is the name of the pass for the points' errors."""
        if self._stretch is not None and not equations:
            equations = variant_for(self._locus, self._stretch[None], "shared").name(_EQUATIONS)
        names = ["solve", "canonicalize", "optimize", "refine", "search"]
        return (
            *names,
            *["start_equations"] * ("regression" not in equations),
            equations or _EQUATIONS,
        )

    def _equations_for(self, source: Source) -> str:
        if not source.by_axis:
            return ""
        if source.shared_errors is None:
            return variant_for(self._locus, source.errors).name(_EQUATIONS)
        return variant_for(self._locus, source.shared_errors[None], "shared").name(_EQUATIONS)

    def options(
        self, precision: float, start: Any = None, has_scatter: bool = False, errors: Any = None
    ) -> Array:
        """As for any shape; then the shared errors, the start to take when given none, a guide."""
        if errors is None:
            errors = np.ones(self.columns) if self._stretch is None else self._stretch
        own = self._seed if start is None else start._values
        usual = super().options(precision, start, has_scatter)
        return np.concatenate([usual, errors, own, NO_GUIDE])

    def solver_for(self, source: Source, start: Any = None, thorough: bool = False) -> BoundSolver:
        equations, errors = self._equations_for(source), None
        if source.by_axis:
            errors = _usual_errors(source)
        elif not self._fits_stretched:
            equations, errors = _EQUATIONS, np.ones(self.columns)
        options = self.options(source.precision, start, errors=errors)
        return self.solver(options, source.weighted, equations)

    def _solve_once(self, solver: BoundSolver, source: Source, bands: Bands | None) -> Array:
        result = super()._solve(solver, source, bands)
        if result[STATUS] == status.BLURRED:  # which is for `fit_as_suits` to weigh
            result[STATUS] = status.OK
        return result

    def _solve(self, solver: BoundSolver, source: Source, bands: Bands | None = None) -> Array:
        """While the solver is in doubt of a graph, show it what the points still hold."""
        result, locus = self._solve_once(solver, source, bands), self._locus
        is_open = result[STATUS] in (status.DOUBTFUL, status.NOT_CONVERGED)
        if not (is_open and isinstance(locus, Explicit)):
            return result
        assert isinstance(solver, FormulaSolver)
        result[STATUS] = status.OK if result[STATUS] == status.DOUBTFUL else result[STATUS]
        some = sample_of(source, CHUNK)[0]
        count = max(len(some.points), int(result[COUNT]))
        scout = Scout(locus, self.spec.compiled_model.roles, solver.start, some, count)

        def attempt(guide: Array) -> Attempt:
            return solver.attempt(self._solve_once(solver.guided(guide), source, bands))

        return scout.improve(solver.attempt(result), attempt, self.freedom).result

    def fit_as_suits(self, source: Source, fit_by: FitBy) -> Fit[Any]:
        if not self.is_graph or source.by_axis or self._named_method:
            return fit_by(self, source)
        return fit_graph(self, self._along_y, source, fit_by)

    @functools.cached_property
    def _along_y(self) -> "FormulaFitter":
        return self._stretched(np.eye(self.columns)[-1], fits_too=True)

    def _stretched(self, errors: Array, fits_too: bool) -> "FormulaFitter":
        fitter = copy.copy(self)
        fitter._stretch, fitter._variant = errors, constant_variant(self._locus, errors)
        fitter._fits_stretched |= fits_too
        return fitter

    def first_guess(self, start: Any) -> Any:
        spec, model = self.spec, self.spec.model
        if isinstance(start, Mapping):
            return spec.shape_from(start, "start")
        if isinstance(start, FormulaShape) and start._spec.places == spec.places:
            return spec.build(start._values)
        raise FitError(
            f"start must be a shape of this {model.name}, or map the names of its parameters to "
            f"values, not {start!r:.60}"
        )

    def check_start(self, start: Any) -> Any:
        return super().check_start(self.first_guess(start))

    def for_search(self, source: Source, start: Any) -> "FormulaFitter":
        """The start takes the place of the defaults, from which each sample is fitted. And as a
        model's axes may have any units, distances are as if all had the largest sigma.

        A wave is measured along its last axes, since one that is steep enough is near every point.
        """
        locus = self._locus
        errors = _usual_errors(source) if source.by_axis else np.ones(self.columns)
        is_wave = locus.is_wave and errors[locus.graph.arity :].all()
        fitter = self
        if source.by_axis or is_wave:
            errors = errors * (np.arange(self.columns) >= locus.graph.arity * is_wave)
            is_known = source.shared_errors is not None
            shares = errors / errors.max() if is_known else _coarse_shares(errors)
            fitter = self._stretched(shares, fits_too=source.by_axis)
        if start is not None:
            fitter = copy.copy(fitter)
            fitter._seed = start._values
        return fitter

    def first_candidate(self, source: Source) -> Any:
        """A graph's peak or step may hold so few of its points that no sample falls on it, and a
        few points do not tell a wave's frequency. So all are fitted, once outliers are tamed."""
        if not self._has_features:
            return None
        return self.tamed(sample_of(source, _CANDIDATE_SAMPLE)[0].points)

    def tamed(self, points: Array) -> Any:
        return fit_tamed(self._regress, points, self._locus.is_wave and self.columns == 2)

    def _regress(self, points: Array, start: Any) -> Any:
        return self.fit(ArraySource(points, shared_errors=np.eye(self.columns)[-1]), start).shape

    def mended(
        self, shape: Any, start: Any, points: Array, bands: Array, allows: Callable[[Any], bool]
    ) -> Any:
        return Series(self, points, bands).mended(shape, start, allows)

    def descend(self, points: Array, start: Any) -> Any:
        """Where a few steps lead, with no search; or the start, if they fail."""
        source = ArraySource(points)
        solver = self.solver_for(source, start)
        solver.options[state.setting_place("iterations")] = _QUICK_ITERATIONS
        result = super()._solve(solver, source)
        is_sound = result[STATUS] in (status.OK, status.NOT_CONVERGED)
        return self.spec.build(result[self.compiled_model.layout["local"]]) if is_sound else start

    def jacobian(self, shape: Any, points: Array) -> Array:
        """Of the points' distances from a graph, by the parameters that are free."""
        routine = self.compiled_model.routine(self._variant.name("residuals"))
        table = np.empty((len(points), self.columns + self.spec.size + 1))
        run_pass.run(
            routine, points, NO_WEIGHTS, NO_ERRORS, NO_WEIGHTS, shape._values, table.ravel()
        )
        return table[:, self.columns : -1].compress(np.isnan(self.fixed_values), 1)

    def link(self, routines: tuple[str, ...], weighted: bool) -> int:
        own = self._variant.name("distances")
        routines = tuple(own if name == "distances" else name for name in routines)
        return self.compiled_model.link(routines, weighted, 0, _LOST_PIVOT)

    def distance(self, shape: Any, points: Array) -> Array:
        out = np.empty(len(points))
        shape._measure(points, out, self._variant.name("distances"))
        return out

    def deviations(self, shape: Any, points: Array, errors: Array) -> Array:
        errors = np.ascontiguousarray(np.broadcast_to(errors, (len(points), errors.shape[1])))
        routine = self.compiled_model.routine(variant_for(self._locus, errors).name("distances"))
        out = np.empty(len(points))
        run_pass.run(
            routine, as_doubles(points), NO_WEIGHTS, errors, NO_WEIGHTS, shape._values, out
        )
        return abs(out)

    def shortcut_for(self, source: Source) -> Shortcut:
        shortcut, spec, model = super().shortcut_for(source), self.spec, self.spec.model
        return lambda *given: shortcut(*given) if model._is_current(spec) else None

    def shortcut_from(self, source: Source, start: Any) -> Shortcut:
        solver, spec, model = self.solver_for(source, start), self.spec, self.spec.model
        shortcut, first = self._shortcut(solver, source.weighted), state.SETTINGS_SIZE + spec.size

        def fit(points: Array, weights: Array, unit_error: float | None, start: Any) -> Any:
            if not model._is_current(spec):
                return None
            options = solver.options.copy()
            options[first : first + spec.size] = self.first_guess(start)._values
            return shortcut(points, weights, unit_error, options)

        return fit

    def _explain(self, solver: BoundSolver, result: Array, source: Source) -> FitError:
        if result[STATUS] != status.NOT_FINITE:
            error = solver.explain(result)
            if result[STATUS] == status.TOO_FEW or source.by_axis or self._fits_stretched:
                return error
            points = sample_of(source, _ERROR_SAMPLE)[0].points
            return FitError(f"{error}{diagnosis.hint_at_units(self.spec, points)}")
        check_values(source)
        assert isinstance(solver, FormulaSolver)
        rows = source.map(functools.partial(diagnosis.undefined_row, self.spec, solver.start))
        return solver.not_finite(next(filter(None, rows), None))


def _usual_errors(source: Source) -> Array:
    """By axis."""
    if source.shared_errors is not None:
        return source.shared_errors
    rows = spread_rows(source.count, _ERROR_SAMPLE)
    errors = np.asarray(source.errors[rows], np.float64)[:, : source.dimension]
    return np.asarray(errors.sum(axis=0) / max(len(rows), 1))


def _coarse_shares(errors: Array) -> Array:
    """Of the largest, in powers of two, since each set of them is compiled anew."""
    with np.errstate(divide="ignore"):
        return np.asarray(2 ** np.rint(np.log2(errors / errors.max())))
