"""Fit a user's `Model`, as a built-in shape is fitted."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.checks import check_values
from ..data.sampling import sample_of
from ..data.sources import Source
from ..errors import FitError
from ..models import diagnosis
from ..models.compiled_formula import stretched_distances
from ..models.loci import Explicit
from ..models.user_model import FormulaShape, FormulaSpec
from ..solvers import state, status
from .base import Shortcut
from .bound_solver import STATUS, BoundSolver
from .compiled import CompiledFitter

_LOST_PIVOT = 1e-10  # of an equation's scatter; it leaves the rms six digits, and harms no more
_ERROR_SAMPLE = 256  # points


class FormulaSolver(BoundSolver):
    spec: FormulaSpec

    def __init__(self, *members: Any) -> None:
        super().__init__(*members)
        self.size = self.spec.compiled_model.layout["gram"].stop

    @property
    def by_axis(self) -> bool:
        return any(name.endswith(" formula_equations") for name in self.routines)

    @property
    def start(self) -> Array:
        """With the fixed values."""
        size = self.spec.size
        return np.where(
            self.is_fixed, self.options[state.SETTINGS_SIZE :][:size], self.options[-size:]
        )

    def explain(self, result: Array) -> FitError:
        outcome, spec = int(result[STATUS]), self.spec
        if outcome not in (status.NOT_UNIQUE, status.NOT_CONVERGED):
            return super().explain(result)
        layout, free = spec.compiled_model.layout, np.flatnonzero(~self.is_fixed).tolist()
        end, gram = result[layout["local"]], result[layout["gram"]].reshape(spec.size + 1, -1)
        return FitError(diagnosis.explain(spec, outcome, self.start, end, gram, free))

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

    def __init__(self, spec: FormulaSpec, method: str | None, fixed: Mapping[str, Any]) -> None:
        super().__init__(spec, method, fixed)
        self.name, self._seed = spec.model.name, spec.model.formula.start

    def routines(
        self, equations: str = "", started: bool = False, thorough: bool = False
    ) -> tuple[str, ...]:
        if self._stretch is not None and not equations:
            equations = self._words("shared", self._stretch[None])
        names = ["solve", "canonicalize", "optimize", "refine", "search"]
        names += ["start_equations"] * ("regression" not in equations)
        return *names, f"{equations} formula_equations".strip()

    def _equations_for(self, source: Source) -> str:
        """The words that tell a pass of the points' errors."""
        if not source.by_axis:
            return ""
        if source.shared_errors is not None:
            return self._words("shared", source.shared_errors[None])
        return self._words("correlated" if source.is_correlated else "uneven", source.errors)

    def _words(self, kind: str, errors: Any) -> str:
        locus = self.spec.compiled_model.locus
        is_exact = isinstance(locus, Explicit) and not errors[:, : locus.graph.arity].any()
        return f"{kind} regression" if is_exact else kind

    def options(
        self, precision: float, start: Any = None, has_scatter: bool = False, errors: Any = None
    ) -> Array:
        """As for any shape; then the shared errors, and the start to take when given none."""
        if errors is None:
            errors = np.ones(self.columns) if self._stretch is None else self._stretch
        own = self._seed if start is None else start._values
        return np.concatenate([super().options(precision, start, has_scatter), errors, own])

    def solver_for(self, source: Source, start: Any = None, thorough: bool = False) -> BoundSolver:
        options = self.options(source.precision, start, errors=source.shared_errors)
        return self.solver(options, source.weighted, self._equations_for(source))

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
        model's axes may have any units, distances are as if all had the largest sigma."""
        if start is None and not source.by_axis:
            return self
        fitter = type(self)(self.spec, self.method, self.fixed)
        fitter._seed = self._seed if start is None else start._values
        if source.by_axis:
            fitter._stretch = _usual_errors(source)
        return fitter

    def link(self, routines: tuple[str, ...], weighted: bool) -> int:
        if self._stretch is not None and "distances" in routines:
            stretched = stretched_distances(self._stretch)
            routines = tuple(stretched if name == "distances" else name for name in routines)
        return self.compiled_model.link(routines, weighted, 0, _LOST_PIVOT)

    def distance(self, shape: Any, points: Array) -> Array:
        out, stretch = np.empty(len(points)), self._stretch
        shape._measure(
            points, out, "distances" if stretch is None else stretched_distances(stretch)
        )
        return out

    def shortcut_for(self, source: Source) -> Shortcut:
        shortcut, spec, model = super().shortcut_for(source), self.spec, self.spec.model
        if model.formula.is_self_contained:
            return shortcut
        return lambda *given: shortcut(*given) if model.is_current(spec) else None

    def _explain(self, solver: BoundSolver, result: Array, source: Source) -> FitError:
        if result[STATUS] != status.NOT_FINITE:
            return solver.explain(result)
        check_values(source)
        assert isinstance(solver, FormulaSolver)
        rows = source.map(functools.partial(diagnosis.undefined_row, self.spec, solver.start))
        return solver.not_finite(next(filter(None, rows), None))


def _usual_errors(source: Source) -> Array:
    """By axis, as shares of the largest. Each set is compiled anew, so estimates are coarse."""
    if source.shared_errors is not None:
        return np.asarray(source.shared_errors / source.shared_errors.max())
    errors = sample_of(source, _ERROR_SAMPLE)[0].errors[:, : source.dimension]
    usual = errors.mean(axis=0) if len(errors) else np.ones(source.dimension)
    with np.errstate(divide="ignore"):
        return np.asarray(2 ** np.rint(np.log2(usual / usual.max())))
