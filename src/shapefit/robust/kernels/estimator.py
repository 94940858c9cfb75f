"""The three things that a search asks of a model: propose, measure and refit.

A shape with formulas answers through its function table, and any other model in Python.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...errors import FitError
from ...fitters.base import Fitter
from ...jit.callback import view
from ...jit.calls import call_python, caller
from ...jit.compiler import compiled, inlined
from ...jit.memory import (
    Floats,
    after,
    copy,
    is_null,
    location_of,
    no_floats,
    scratch,
    scratch_integers,
)
from ...jit.types import BOOL, FLOATS, INT
from ...solvers.fields import Kind
from ...solvers.frames import magnitude, to_local, to_world
from ...solvers.refine import FARTHEST
from ...solvers.state import (
    Cloud,
    call_pass,
    call_solve,
    call_solve_minimal,
    function_table_at,
    open_result,
    settings_of,
    start_values,
)
from .state import Estimator, Search

_FIT, _MEASURE = range(2)  # what Python is asked
_REFIT_ITERATIONS = 3  # the inliers change before more would pay
_SAMPLE_ITERATIONS = 30  # from no start, or onto fixed values, it takes longer
_USABLE_SIDES = 0.1  # of the samples lie on the sides that a rectangle or box takes them for
_USABLE_FOR_FORMULA = 0.2  # a clean sample may miss a peak, and its fit may miss the minimum
_USABLE_NORMALS = 0.1  # measured normals are rough, so most clean samples are of no use

CHECK_LIMITS = BOOL(INT, FLOATS, FLOATS, FLOATS, FLOATS)  # model, frame, shape, limits, result
_call_check_limits: Callable[..., bool] = caller(CHECK_LIMITS)


@dataclasses.dataclass(slots=True)
class Traits:
    """A `state.Estimator` as Python reads it, and what only Python needs to know."""

    dimension: int
    spatial: int
    codimension: int
    freedom: int
    sample_size: int
    is_flat: bool
    model: int = 0
    size: int = 1
    is_curved: bool = False
    has_minimal_solver: bool = False
    usable_share: float = 1.0
    needs_normals: bool = False
    has_sides: bool = False  # which a search need not reach
    is_quadric: bool = False  # of which several may pass through the same curves

    @property
    def record(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in Estimator.__annotations__)


def _routines(fitter: Any, is_minimal: bool) -> tuple[str, ...]:
    return (*fitter.routines(started=is_minimal), "distances", *["solve_minimal"] * is_minimal)


def compile_tasks(fitter: Any, weighted: bool) -> list[Callable[[], object]]:
    """Each compiles one routine that a search of this model calls."""
    if fitter.spec is None:
        return []
    model = fitter.spec.compiled_model
    names = _routines(fitter, model.geometry.has_minimal_solver)
    return [functools.partial(model.routine, name, weighted) for name in names]


def traits_of(fitter: Any, weighted: bool, fitted_among: int | None = None) -> Traits:
    """With `fitted_among`, samples from so many points are fitted with no minimal solver."""
    d, rows, least = fitter.columns, fitter.codimension, fitter.min_points
    if fitter.spec is None:  # a model that so few points fix is a line or a plane
        return Traits(d, d, rows, least * rows, least, is_flat=least == d - rows + 1)
    model = fitter.spec.compiled_model
    geometry, kinds = model.geometry, fitter.spec.kind.field_kinds.values()
    is_minimal = fitted_among is None and geometry.has_minimal_solver
    # One point to spare tells apart the several shapes that pass through the fewest.
    fitted = least + (fitted_among is None or fitted_among > least + 1)
    needs_normals = is_minimal and geometry.needs_normals
    return Traits(
        d,
        model.spatial,
        rows,
        fitter.freedom,
        geometry.sample_size if is_minimal else fitted,
        is_flat=geometry.linear,
        model=fitter.link(_routines(fitter, is_minimal), weighted),
        size=model.size,
        is_curved=(Kind.LENGTH in kinds or geometry.needs_normals) and not geometry.sides,
        has_minimal_solver=is_minimal,
        usable_share=(_USABLE_NORMALS if needs_normals else 1.0)
        * (_USABLE_SIDES if geometry.sides else 1.0)
        * (_USABLE_FOR_FORMULA if hasattr(model, "locus") and not is_minimal else 1.0),
        needs_normals=needs_normals,
        has_sides=geometry.sides > 0,
        is_quadric=geometry.constraints is not None and d == 3,
    )


@compiled
def _ask_python(
    search: Search, task: int, shape: Floats, points: Floats, count: int, out: Floats
) -> None:
    message = scratch_integers(5)
    message[0], message[1], message[2] = task, location_of(shape), location_of(points)
    message[3], message[4] = count, location_of(out)
    if search.state.is_stopped < 0 or not call_python(search.work.callback, message):
        search.state.is_stopped, shape[0] = -1, math.nan


@compiled
def measure_points(search: Search, shape: Floats, points: Floats, count: int, out: Floats) -> None:
    """Write the plain distances of any points."""
    if search.estimator.model == 0:
        _ask_python(search, _MEASURE, shape, points, count, out)
    else:
        cloud = Cloud(points, no_floats(), no_floats(), count, 0)
        routine = function_table_at(search.estimator.model).distances
        call_pass(routine, cloud, search.work.frame, shape, out)


@compiled
def measure(search: Search, shape: Floats, start: int, stop: int) -> None:
    """Write the distances of these rows of the subsample, as if each had the median sigma."""
    distances, scales = search.work.distances, search.work.scales
    points = after(search.work.points, start * search.estimator.dimension)
    measure_points(search, shape, points, stop - start, after(distances, start))
    for i in range(start, start if is_null(scales) else stop):
        distances[i] *= scales[i]


@compiled
def gather(search: Search, count: int) -> None:
    """Copy out the points, and the weights, of the first `count` of `work.rows`."""
    work, d = search.work, search.estimator.dimension
    rows, points, gathered = work.rows, work.points, work.gathered
    for axis in range(d):
        for i in range(count):
            gathered[i * d + axis] = points[rows[i] * d + axis]
    for i in range(0 if is_null(work.scales) else count):
        work.weights[i] = work.scales[rows[i]] * work.scales[rows[i]]


@compiled
def select(search: Search, band: float, most: int) -> int:
    """Gather the first points that were last measured within the band; return how many."""
    rows, distances, count = search.work.rows, search.work.distances, 0
    for i in range(search.state.count):
        rows[count] = i
        count += abs(distances[i]) <= band
        if count == most:
            break
    gather(search, count)
    return count


@inlined
def _is_in_bounds(search: Search, shape: Floats) -> bool:
    """A formula's parameters may have any size."""
    model = search.estimator.model
    is_formula = model != 0 and function_table_at(model).is_formula != 0
    return magnitude(shape, search.estimator.size) < (math.inf if is_formula else FARTHEST)


@compiled
def fit_gathered(search: Search, count: int, shape: Floats, iterations: int, start: bool) -> bool:
    """Replace the shape by a fit to the gathered points, unless there is none."""
    work, fitted = search.work, scratch(search.estimator.size)
    if search.estimator.model == 0:
        _ask_python(search, _FIT, fitted, work.gathered, count, fitted)
    else:
        model, settings = function_table_at(search.estimator.model), settings_of(work.settings)
        settings.has_start, settings.iterations = start, iterations
        to_world(model, work.frame, shape, start_values(model, work.settings))
        fields = open_result(model, work.result).fields
        fields[0] = math.nan
        cloud = Cloud(work.gathered, work.weights, no_floats(), count, 0)
        call_solve(model.solve, model, cloud, work.settings, work.result)
        to_local(model, work.frame, fields, fitted)
    is_found = _is_in_bounds(search, fitted)
    if is_found:
        copy(fitted, shape, search.estimator.size)
    return is_found


@inlined
def refit(search: Search, band: float, most: int, shape: Floats) -> bool:
    """Move the shape toward the fit of the points that were last measured within the band."""
    return fit_gathered(search, select(search, band, most), shape, _REFIT_ITERATIONS, True)


@compiled
def is_allowed(search: Search, shape: Floats) -> bool:
    routine, work = search.work.check_limits, search.work
    return routine == 0 or _call_check_limits(
        routine, search.estimator.model, work.frame, shape, work.limits, work.result
    )


@inlined
def propose(search: Search, shape: Floats) -> bool:
    """Write the shape through the sample at the head of `work.rows`."""
    estimator, work = search.estimator, search.work
    count, d, is_found = estimator.sample_size, estimator.dimension, True
    if estimator.has_minimal_solver:
        model, points, normals = function_table_at(estimator.model), work.gathered, work.probes
        for i in range(count):
            for axis in range(d):
                given = work.points[work.rows[i] * d + axis]
                local = (given - work.frame[axis]) / work.frame[d + axis]
                points[i * d + axis] = given if model.is_formula else local
                if not is_null(work.normals):
                    normals[i * d + axis] = work.normals[work.rows[i] * d + axis]
        is_found = call_solve_minimal(model.solve_minimal, points, normals, shape)
        is_found = is_found and _is_in_bounds(search, shape)
        if model.restrict == 0 or not is_found:  # no field is fixed
            return is_found
    gather(search, count)
    return fit_gathered(search, count, shape, _SAMPLE_ITERATIONS, estimator.has_minimal_solver > 0)


class PythonEstimator:
    """Answers the kernels for a model that lives in Python, and keeps its shapes by number."""

    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self.shapes: list[Any] = []
        self.last_failure: FitError | None = None

    def __call__(self, message: Any) -> None:
        task, shape, address, count, out = message[:5]
        columns = self._fitter.columns
        points = view(address, count * columns).reshape(count, columns)
        with np.errstate(all="ignore"):  # wild hypotheses are expected
            if task == _FIT:
                view(out, 1)[0] = self._fit(points)
            elif count:
                own = self.shapes[int(view(shape, 1)[0])]
                view(out, count)[:] = self._fitter.distance(own, points)

    def _fit(self, points: Array) -> float:
        if len(points) < self._fitter.min_points:
            return math.nan
        try:
            self.shapes.append(self._fitter.fit_sample(points.copy()))
        except FitError as error:
            self.last_failure = error
            return math.nan
        return len(self.shapes) - 1
