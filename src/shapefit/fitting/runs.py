"""Cut groups into runs, and fit each run with one call of the compiled solver."""

from typing import Any

import numpy as np

from ..data.inputs import array_source
from ..data.sources import CHUNK
from ..fitters.base import Fitter
from ..fitters.bound_solver import COUNT, STATUS
from ..noise.sample import Samples, sample_groups
from ..solvers import status
from ..solvers.solve import solve_groups
from .fits import Run
from .groups import Groups

_POINTS = 2**15  # a run stays in the cache


def cut_runs(groups: Groups, fitter: Fitter) -> list[int]:
    """The first group of each run, then the end. A group of several chunks stands alone."""
    cuts = [0]
    while (start := cuts[-1]) < len(groups):
        stop = int(groups.bounds.searchsorted(groups.bounds[start] + _POINTS, "right")) - 1
        cuts.append(min(max(stop, start + 1), start + fitter.groups_at_once))
    return cuts


def fit_run(
    fitter: Fitter, groups: Groups, first: int, stop: int, start: Any, room: Samples | None = None
) -> tuple[Run | None, Any]:
    """The run, and the groups that must be fitted singly to get their answer or their reason.

    `room` is for the samples of all the groups.
    """
    bounds = groups.bounds[first : stop + 1] - groups.bounds[first]
    if bounds[-1] > CHUNK or fitter.spec is None:
        return None, range(first, stop)
    try:
        arguments = groups.joined(first, stop)
        source = array_source(arguments.pop("points"), fitter.spec.kind, **arguments)
        solver = fitter.solver_for(source, start)
    except (TypeError, ValueError):
        return None, range(first, stop)
    if solver is None or source.points.shape != (bounds[-1], fitter.columns):
        return None, range(first, stop)
    points, weights, errors, _ = chunk = source.chunk(0, CHUNK)
    results = np.zeros((stop - first, solver.size))  # a failed fit leaves part of its row as it is
    solve_groups.run(
        solver.function_table, points, weights, errors, bounds, solver.options, results
    )
    # A single fit finds the row that is not finite, settles a doubt, and tries other ways.
    outcomes = results[:, STATUS]
    is_open = (outcomes == status.NOT_FINITE) | (outcomes >= status.AT_INFINITY)
    if start is not None:
        is_open = outcomes != status.OK
    unexplained = first + np.flatnonzero(is_open)
    samples = None
    if solver.keeps_sample:
        present = np.where(outcomes == status.OK, results[:, COUNT], 0).astype(np.int64)
        samples = sample_groups(chunk, bounds, present, room and room.part(first, stop))
    return Run(first, solver, results, source.unit_error, samples), unexplained.tolist()
