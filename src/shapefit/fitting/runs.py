"""Cut groups into runs, and fit each run with one call of the compiled solver."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.inputs import array_source
from ..data.sources import CHUNK, ArraySource
from ..data.threads import run_tasks
from ..errors import FitError
from ..fitters.base import Fitter
from ..fitters.bound_solver import COUNT, STATUS
from ..noise.bands.sums import FEWEST_POINTS
from ..noise.sample import Samples, room_for_groups, sample_groups
from ..results.fit import Fit
from ..solvers import status
from ..solvers.solve import solve_groups
from .fits import Run
from .groups import Groups

Outcome = Fit[Any] | FitError
Batch = tuple[list[Run], dict[int, Outcome]]  # runs, and the groups' outcomes that overrule them

_POINTS = FEWEST_POINTS  # a run stays in the cache, and a group that needs bands stands alone


def cut_runs(groups: Groups, fitter: Fitter) -> list[int]:
    """The first group of each run, then the end. A group of several chunks stands alone."""
    cuts = [0]
    while (start := cuts[-1]) < len(groups):
        stop = int(groups.bounds.searchsorted(groups.bounds[start] + _POINTS, "right")) - 1
        cuts.append(min(max(stop, start + 1), start + fitter.groups_at_once))
    return cuts


def join_run(
    fitter: Fitter, groups: Groups, first: int, stop: int
) -> tuple[ArraySource | None, NDArray[np.int64]]:
    """These groups' points end to end, and their bounds. None if they do not make one chunk."""
    bounds = groups.bounds[first : stop + 1] - groups.bounds[first]
    if bounds[-1] > CHUNK or fitter.spec is None:
        return None, bounds
    try:
        arguments = groups.joined(first, stop)
        source = array_source(arguments.pop("points"), fitter.spec.kind, **arguments)
    except (TypeError, ValueError):
        return None, bounds
    return source if source.points.shape == (bounds[-1], fitter.columns) else None, bounds


def fit_run(
    fitter: Fitter, groups: Groups, first: int, stop: int, start: Any, room: Samples | None = None
) -> tuple[Run | None, Any]:
    """The run, and the groups that must be fitted singly to get their answer or their reason.

    `room` is for the samples of all the groups.
    """
    source, bounds = join_run(fitter, groups, first, stop)
    try:
        solver = None if source is None else fitter.solver_for(source, start)
    except (TypeError, ValueError):
        solver = None
    if source is None or solver is None or solver.bands_for(source.count):  # a run keeps none
        return None, range(first, stop)
    points, weights, errors, _ = chunk = source.chunk(0, CHUNK)
    results = np.zeros((stop - first, solver.size))  # a failed fit leaves part of its row as it is
    solve_groups.run(
        solver.function_table, points, weights, errors, bounds, solver.options, results
    )
    # A single fit finds the row that is not finite, settles a doubt, and tries other ways.
    outcomes = results[:, STATUS]
    is_open = (outcomes == status.NOT_FINITE) | (outcomes >= status.AT_INFINITY)
    if start is not None or fitter.is_graph:
        is_open = outcomes != status.OK
    unexplained = first + np.flatnonzero(is_open)
    samples = None
    if solver.keeps_sample:
        present = np.where(outcomes == status.OK, results[:, COUNT], 0).astype(np.int64)
        is_flat = solver.spec.compiled_model.geometry.linear
        samples = sample_groups(chunk, bounds, present, room and room.part(first, stop), is_flat)
    return Run(first, solver, results, source.unit_error, samples), unexplained.tolist()


def gather(parts: list[tuple[Run | None, dict[int, Outcome]]]) -> Batch:
    singles = {index: outcome for _, some in parts for index, outcome in some.items()}
    return [run for run, _ in parts if run], singles


def fit_least_squares(
    fitter: Fitter, groups: Groups, start: Any, fit_singly: Callable[[int], Outcome]
) -> Batch:
    cuts = cut_runs(groups, fitter)
    count, room = len(cuts) - 1, None
    if count > 1 and fitter.spec and fitter.takes_start:  # geometric fits keep samples
        is_weighted = not groups.has_only_points
        is_flat = fitter.spec.compiled_model.geometry.linear
        room = room_for_groups(np.diff(groups.bounds), fitter.columns, is_weighted, is_flat)

    def fit_part(k: int) -> tuple[Run | None, dict[int, Outcome]]:
        run, left = fit_run(fitter, groups, cuts[k], cuts[k + 1], start, room)
        return run, {index: fit_singly(index) for index in left}

    done = run_tasks(fit_part, count) if fitter.is_thread_safe else [*map(fit_part, range(count))]
    return gather(done)
