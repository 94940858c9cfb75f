"""The groups of a joint fit, end to end, and their fits for given shared fields."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array, as_points
from ...data.inputs import array_source
from ...data.sources import ArraySource
from ...data.threads import run_tasks
from ...errors import FitError
from ...fitters.assessment import Assessment
from ...fitters.bound_solver import COUNT, STATUS, BoundSolver
from ...fitters.compiled import CompiledFitter
from ...noise.sample import sample_groups
from ...shapes._shape import ShapeSpec
from ...solvers import status
from ...solvers.solve import solve_groups
from ..groups import Groups, Listed
from .kernels import linearize_groups

_POINTS_A_TASK, _GROUPS_A_TASK = 2**15, 256  # enough to outweigh a thread's handover


class Solved(NamedTuple):
    solver: BoundSolver
    results: Array  # a row for each group
    is_ambiguous: NDArray[np.bool_]  # a rival fits as well; on the way, either of them will do

    @property
    def ok(self) -> NDArray[np.bool_]:
        return np.asarray(self.results[:, STATUS] == 0)


class Members:
    """`indices` are their places among all the groups."""

    def __init__(
        self, spec: ShapeSpec, source: ArraySource, bounds: Any, indices: NDArray[np.intp]
    ) -> None:
        self.spec, self.source, self.bounds, self.indices = spec, source, bounds, indices
        self.chunk = source.chunk(0, source.count)
        loads = bounds[:-1] // _POINTS_A_TASK + np.arange(len(indices)) // _GROUPS_A_TASK
        self._tasks = [*pairwise([*np.unique(loads, return_index=True)[1], len(indices)])]

    def subset(self, places: NDArray[np.intp]) -> "Members":
        counts = np.diff(self.bounds)[places]
        bounds = np.concatenate([[0], np.cumsum(counts)])
        rows = np.arange(bounds[-1]) + np.repeat(self.bounds[places] - bounds[:-1], counts)
        return Members(self.spec, self.source.rows(rows), bounds, self.indices[places])

    def _cloud(self, task: int) -> tuple[slice, tuple[Any, ...]]:
        first, stop = self._tasks[task]
        return slice(first, stop), (*self.chunk[:3], self.bounds[first : stop + 1])

    def solve(self, fixed: Mapping[str, Any]) -> Solved:
        solver = CompiledFitter(self.spec, "geometric", fixed).solver_for(self.source)
        results = np.zeros((len(self.indices), solver.size))

        def solve_some(task: int) -> None:
            rows, cloud = self._cloud(task)
            solve_groups.run(solver.function_table, *cloud, solver.options, results[rows])

        run_tasks(solve_some, len(self._tasks))
        is_ambiguous = results[:, STATUS] == status.AMBIGUOUS
        results[is_ambiguous, STATUS] = status.OK
        return Solved(solver, results, is_ambiguous)

    def assess_alone(self, fixed: Mapping[str, Any]) -> Assessment:
        """The groups' separate fits, whose residuals show what kind of noise they have."""
        solved = self.solve(fixed)
        present = np.where(solved.ok, solved.results[:, COUNT], 0).astype(np.int64)
        return Assessment(*solved[:2], sample_groups(self.chunk, self.bounds, present), None)

    def linearize(self, solved: Solved) -> tuple[Array, Array]:
        """See `linearize_groups`."""
        count, full = len(self.indices), self.spec.compiled_model.freedom
        grams, slopes = (
            np.zeros((count, full + 1, full + 1)),
            np.zeros((count, full, self.spec.size)),
        )

        def linearize_some(task: int) -> None:
            rows, cloud = self._cloud(task)
            outputs = solved.results[rows], grams[rows], slopes[rows]
            linearize_groups.run(solved.solver.function_table, *cloud, *outputs)

        run_tasks(linearize_some, len(self._tasks))
        return grams, slopes


def _joined(spec: ShapeSpec, groups: Groups) -> ArraySource:
    arguments = groups.joined(0, len(groups))
    source = array_source(arguments.pop("points"), spec.kind, **arguments)
    if source.points.shape != (groups.bounds[-1], spec.columns):
        raise FitError("the groups differ in their columns")
    if source.shared_errors is not None:  # one way to weigh by axis is enough
        source.errors = np.broadcast_to(source.shared_errors, source.points.shape)
        source.shared_errors = None
    return source


def _alike(spec: ShapeSpec, groups: Groups, index: int) -> dict[str, Array]:
    """One group's own arrays in the form that joins with any other's, or its `FitError`."""
    arguments = groups.one(index)
    points = as_points(arguments.pop("points"), spec.columns, spec.kind.name)
    source = array_source(points, spec.kind, **arguments)
    arrays = {"points": points, "weights": source.weights}
    if "sigma" in groups.columns:
        errors = source.errors if source.errors is not None else source.shared_errors
        arrays["sigma"] = np.broadcast_to(
            source.unit_error or 1.0 if errors is None else errors, points.shape
        )
    if "covariance" in groups.columns:
        arrays["covariance"] = np.broadcast_to(
            arguments["covariance"], (*points.shape, spec.columns)
        )
    return {name: np.asarray(arrays[name], np.float64) for name in groups.columns}


def members_of(spec: ShapeSpec, groups: Groups) -> tuple[Members | None, dict[int, FitError]]:
    """The groups whose arrays are in order, and the reasons of the others."""
    try:
        return Members(spec, _joined(spec, groups), groups.bounds, np.arange(len(groups))), {}
    except (TypeError, ValueError):
        good, failures = {}, {}
    for index in range(len(groups)):
        try:
            good[index] = _alike(spec, groups, index)
        except FitError as error:
            failures[index] = FitError(*error.args)
    if not good:
        return None, failures
    columns = {name: [arrays[name] for arrays in good.values()] for name in groups.columns}
    listed = Listed(columns, groups.shared)
    return Members(spec, _joined(spec, listed), listed.bounds, np.array([*good])), failures
