"""Fit a built-in shape with the compiled solvers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.inputs import check_values
from ..data.sampling import ends_of
from ..data.sources import NO_ERRORS, NO_WEIGHTS, ArraySource, Source
from ..errors import FitError
from ..kernels import state, status
from ..kernels.fields import Kind
from ..kernels.merging import merge_scatters
from ..kernels.solve import solve_one
from ..results import Fit
from ..shapes._shape import Model
from .base import Fitter, choose_method, refuse_axis_errors
from .diagnosis import failure
from .held import parse_fixed
from .job import COUNT, STATUS, Job, LazyFit
from .remote import present
from .summaries import Summary

_METHODS = {"direct": state.DIRECT, "taubin": state.TAUBIN, "hyper": state.HYPER}
_SCATTER = ("solve", "scatter", "rescatter")
_ITERATIONS = 1000


class CompiledFitter(Fitter):
    def __init__(self, model: Model, method: str | None, fixed: Mapping[str, Any]) -> None:
        self.model, self.program, self.fixed = model, model.program, fixed
        self.name, self.columns = model.kind.name, model.columns
        self.method = choose_method(self.name, method, model.kind._methods)
        self.is_geometric = self.method == "geometric" or self.program.geometry.linear
        if fixed and not self.is_geometric:
            raise FitError(f"only a geometric fit can hold fields, not the {self.method} method")
        self.held, self.freedom = parse_fixed(model, fixed)
        self.takes_start = self.is_geometric
        self.reads_once = self.program.geometry.linear or not self.is_geometric
        self.codimension = self.program.geometry.rows
        self.min_points = max(-(-self.freedom // self.codimension), 1)
        self._plans: dict[tuple[Any, ...], tuple[int, tuple[str, ...]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledFitter, (self.model, self.method, self.fixed)

    def routines(
        self, equations: str = "", started: bool = False, thorough: bool = False
    ) -> tuple[str, ...]:
        """What a fit calls, and so what must be compiled. `equations` is a pass for its errors."""
        program, names = self.program, [*_SCATTER, "finish"]
        is_doubtful = bool(thorough or equations or self.fixed)
        is_refined = self.is_geometric and (is_doubtful or not program.geometry.linear)
        if not (started and is_refined):
            names += ["estimate", "from_coefficients"]
        if is_refined:
            names += ["optimize", "refine", "normal_equations", "step"]
            names += [equations] * bool(equations) + ["restrict"] * bool(self.fixed)
            if not started and (is_doubtful or not program.has_closed_form):
                names += ["search", "guess", "distances"]
        return tuple(names)

    def link(self, routines: tuple[str, ...], weighted: bool) -> int:
        is_start = "refine" in routines and not self.program.geometry.linear  # needs fewer digits
        method = _METHODS.get(self.method, 0)
        return self.program.link(routines, weighted, method, 1e-10 if is_start else 1e-7)

    def request(self, precision: float, start: Any = None, has_summary: bool = False) -> Array:
        """A `state.Request`, and the fields that follow it."""
        options = precision, self.freedom, start is not None, _ITERATIONS, has_summary
        held = self.held.tolist()
        return np.array([*options, *held, *(held if start is None else start._values.tolist())])

    def job(self, request: Array, weighted: bool = False, *needs: Any) -> Job:
        """`needs` are the arguments of `routines`."""
        key = weighted, *needs
        if key not in self._plans:
            routines = self.routines(*needs)
            self._plans[key] = self.link(routines, weighted), routines
        return Job(self.model, *self._plans[key], self.is_geometric, request)

    def job_for(self, source: Source, start: Any = None, thorough: bool = False) -> Job:
        equations, shared = "", source.shared_errors
        if source.by_axis:
            if self.program.geometry.axis_row is None:
                refuse_axis_errors(self.name, source)
            equations = "weighted_equations" if shared is None else "shared_equations"
        if start is not None:
            self.check_start(start)
        request = self.request(source.precision, start)
        request = request if shared is None else np.append(request, shared)
        return self.job(request, source.weighted, equations, start is not None, thorough)

    def check_start(self, start: Any) -> None:
        if getattr(start, "_model", None) is not self.model:
            raise FitError(f"start must be a {self.name} for {self.columns} columns, not {start!r}")
        if not self.is_geometric:
            raise FitError(f"the {self.method} method needs no start; leave it out")

    def fit(self, source: Source, start: Any = None, rough: bool = False) -> Fit[Any]:
        job = self.job_for(source, start)
        result = self._solve(job, source)
        if result[STATUS] and start is not None:  # the start may be at fault, and not the points
            return self.fit(source, None, rough)
        if result[STATUS] == status.DOUBTFUL and not rough:
            job = self.job_for(source, thorough=True)
            result = self._solve(job, source)
        if result[STATUS] not in (status.OK, status.DOUBTFUL):
            raise self.explain(result, source)
        return LazyFit(job, result, source.unit_error)

    def fit_sample(self, points: Array, start: Any = None) -> Any:
        return self.fit(ArraySource(points), start if self.takes_start else None, True).shape

    def _solve(self, job: Job, source: Source) -> Array:
        result = np.zeros(job.size)
        with present(self.model, job.routines, source) as (points, weights, errors, remote):
            solve_one.run(job.plan, points, weights, errors, remote, job.request, result)
        return result

    def explain(self, result: Array, source: Source | None = None) -> FitError:
        outcome = int(result[0])
        if outcome == status.NOT_FINITE and source is not None:
            try:
                check_values(source)
            except FitError as error:
                return error
        return failure(
            outcome, self.name, int(result[COUNT]), self.min_points, self.model.kind._advice
        )

    def distance(self, shape: Any, points: Array) -> Array:
        out = np.empty(len(points))
        shape._measure(points, out)
        return out

    def public_fields(self) -> dict[str, tuple[Kind, int]]:
        return self.model.public_fields()

    def summarize(self, source: Source, lost_pivot: float = 1e-7) -> Summary | None:
        plan = self.program.link(_SCATTER, source.weighted, 0, lost_pivot)
        result = self._solve(Job(self.model, plan, _SCATTER, False, self.request(0)), source)
        if result[STATUS] == status.TOO_FEW:
            return None
        if result[STATUS] != status.OK:
            raise self.explain(result, source)
        return Summary.read(self.program, result, source.precision, ends_of(source))

    def merge(self, first: Summary, second: Summary) -> Summary:
        program, ends = self.program, np.array([first.ends[0], second.ends[1]])
        earlier, later = first.as_result(program), second.as_result(program)
        result = np.zeros(len(earlier))
        merge_scatters.run(program.link(()), earlier, later, result)
        return Summary.read(program, result, max(first.precision, second.precision), ends)

    def conclude(self, summary: Summary) -> Fit[Any]:
        job = self.job(self.request(summary.precision, has_summary=True))
        result = summary.as_result(self.program)
        if solve_one.run(job.plan, NO_ERRORS, NO_WEIGHTS, NO_ERRORS, 0, job.request, result):
            raise self.explain(result)
        return LazyFit(job, result, None)
