"""Fit a built-in shape with the compiled solvers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.inputs import check_values
from ..data.sources import CHUNK, NO_ERRORS, NO_WEIGHTS, ArraySource, Source, sample_of
from ..errors import FitError
from ..kernels import state, status
from ..kernels.fields import Kind
from ..kernels.solve import solve_one
from ..kernels.truncated import refine_truncated
from ..results import Fit
from ..shapes._shape import Model
from .base import Fitter, choose_method, refuse_axis_errors
from .diagnosis import failure
from .held import parse_fixed
from .job import COUNT, Job, LazyFit
from .remote import serve_passes
from .summaries import Summary, merge_summaries

_METHODS = {"direct": state.DIRECT, "taubin": state.TAUBIN, "hyper": state.HYPER}
_SCATTER = ("solve", "scatter", "rescatter")
_ITERATIONS = 1000
_SAMPLE = 1024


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
        self.codimension = self.program.geometry.rows
        self.min_points = max(-(-self.freedom // self.codimension), 1)
        self._jobs: dict[tuple[Any, ...], Job] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledFitter, (self.model, self.method, self.fixed)

    def routines(self, by_axis: bool = False, started: bool = False) -> tuple[str, ...]:
        """What a fit calls, and so what must be compiled for it."""
        program, names = self.program, [*_SCATTER, "finish"]
        is_doubtful = by_axis or bool(self.fixed)
        is_refined = self.is_geometric and (is_doubtful or not program.geometry.linear)
        if not (started and is_refined):
            names += ["estimate", "from_coefficients"]
        if is_refined:
            names += ["optimize", "refine", "normal_equations", "step"]
            names += ["weighted_equations"] * by_axis + ["restrict"] * bool(self.fixed)
            if not started and (is_doubtful or not program.has_closed_form):
                names += ["search", "guess", "distances"]
        return tuple(names)

    def link(self, routines: tuple[str, ...], weighted: bool) -> int:
        is_start = "refine" in routines and not self.program.geometry.linear  # needs fewer digits
        method = _METHODS.get(self.method, 0)
        return self.program.link(routines, weighted, method, 1e-10 if is_start else 1e-7)

    def job(self, precision: float, weighted: bool, by_axis: bool, started: bool = False) -> Job:
        key = precision, weighted, by_axis, started
        if key not in self._jobs:
            routines = self.routines(by_axis, started)
            plan = self.link(routines, weighted)
            options = [precision, self.freedom, started, _ITERATIONS, False]  # a `state.Request`
            request = np.concatenate([options, self.held, self.held])
            self._jobs[key] = Job(self.model, plan, routines, request, self.is_geometric)
        return self._jobs[key]

    def job_for(self, source: Source, started: bool = False) -> Job:
        if source.by_axis and self.program.geometry.axis_row is None:
            refuse_axis_errors(self.name, source)
        return self.job(source.precision, source.weighted, source.by_axis, started)

    def request_from(self, job: Job, start: Any) -> Array:
        if getattr(start, "_model", None) is not self.model:
            raise FitError(f"start must be a {self.name} for {self.columns} columns, not {start!r}")
        if not self.is_geometric:
            raise FitError(f"the {self.method} method needs no start; leave it out")
        return np.concatenate([job.request[: -self.model.size], start._values])

    def fit(self, source: Source, start: Any = None) -> Fit[Any]:
        job = self.job_for(source, start is not None)
        if start is None:
            return LazyFit(job, self.run(job, job.request, source), source.unit_error)
        request = self.request_from(job, start)
        try:
            return LazyFit(job, self.run(job, request, source), source.unit_error)
        except FitError:  # the start may be at fault, and not the points
            return self.fit(source)

    def run(self, job: Job, request: Array, source: Source, allowed: int = status.OK) -> Array:
        """The solver's result; any status but OK and the one `allowed` is raised."""
        result = np.empty(job.size)
        if isinstance(source, ArraySource) and source.count <= CHUNK:
            points, weights, errors, _ = source.chunk(0, CHUNK)
            outcome = solve_one.run(job.plan, points, weights, errors, 0, request, result)
        else:
            wanted = _SAMPLE if "search" in job.routines else 32  # or only enough to place a frame
            points, weights, errors, _ = sample_of(source, wanted)[0]
            with serve_passes(self.model, job.routines, source) as remote:
                outcome = solve_one.run(job.plan, points, weights, errors, remote, request, result)
        if outcome not in (status.OK, allowed):
            raise self.explain(result, source)
        return result

    def approach(self, source: Source, shape: Any, frame: Array, threshold: float) -> Any:
        """A shape next to the nearest one that is the fit of its own inliers, in few passes."""
        if not self.is_geometric or source.weighted or source.by_axis:
            return shape
        routines = ("truncated_equations", "refine", "step", *["restrict"] * bool(self.fixed))
        plan, fields = self.program.link(routines), shape._values.copy()
        frame = np.append(frame[:-1], threshold / frame[self.columns])
        options = (
            frame,
            self.job(source.precision, False, False, True).request,
            self.freedom,
            fields,
        )
        if isinstance(source, ArraySource) and source.count <= CHUNK:
            refine_truncated.run(plan, source.chunk(0, CHUNK).points, 0, *options)
        else:
            with serve_passes(self.model, routines, source) as remote:
                refine_truncated.run(plan, NO_ERRORS, remote, *options)
        return self.model.build(fields)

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

    def summarize(self, source: Source, lost_pivot: float = 1e-7) -> Summary:
        plan = self.program.link(_SCATTER, source.weighted, 0, lost_pivot)
        options = [source.precision, self.freedom, False, 0, False]
        request = np.concatenate([options, self.held, self.held])
        job = Job(self.model, plan, _SCATTER, request, False)
        result = self.run(job, request, source, allowed=status.TOO_FEW)
        return Summary.read(self.program, result, source)

    def merge(self, first: Summary, second: Summary) -> Summary:
        return merge_summaries(self.program, first, second)

    def conclude(self, summary: Summary) -> Fit[Any]:
        job = self.job(summary.precision, False, False)
        request, result = job.request.copy(), summary.write(self.program, np.zeros(job.size))
        request[state.REQUEST_SIZE - 1] = True  # has_summary
        if solve_one.run(job.plan, NO_ERRORS, NO_WEIGHTS, NO_ERRORS, 0, request, result):
            raise self.explain(result)
        return LazyFit(job, result, None)
