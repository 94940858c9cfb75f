"""Cut groups into runs, and fit each run with one call of the compiled solver."""

from typing import Any

import numpy as np

from ..data.inputs import array_source
from ..data.sources import CHUNK
from ..fitters.bound_solver import STATUS
from ..fitters.compiled import CompiledFitter
from ..solvers import status
from ..solvers.solve import solve_groups
from .fits import Run
from .groups import Groups

_POINTS, _GROUPS = 2**15, 1024  # a run stays in the cache, and ends soon enough for Ctrl-C
_SEARCHED_GROUPS = 64  # a search for starts costs as much as a hundred closed forms


def cut_runs(groups: Groups, fitter: Any) -> list[int]:
    """The first group of each run, then the end. A group of several chunks stands alone."""
    is_quick = isinstance(fitter, CompiledFitter) and "search" not in fitter.routines()
    most, cuts = _GROUPS if is_quick else _SEARCHED_GROUPS, [0]
    while (start := cuts[-1]) < len(groups):
        stop = int(groups.bounds.searchsorted(groups.bounds[start] + _POINTS, "right")) - 1
        cuts.append(min(max(stop, start + 1), start + most))
    return cuts


def fit_run(
    fitter: CompiledFitter, groups: Groups, first: int, stop: int, start: Any
) -> tuple[Run | None, Any]:
    """The run, and the groups that must be fitted singly to get their answer or their reason."""
    bounds = groups.bounds[first : stop + 1] - groups.bounds[first]
    if bounds[-1] > CHUNK:
        return None, range(first, stop)
    try:
        arguments = groups.joined(first, stop)
        source = array_source(arguments.pop("points"), fitter.spec.kind, **arguments)
        solver = fitter.solver_for(source, start)
    except (TypeError, ValueError):
        return None, range(first, stop)
    if source.points.shape != (bounds[-1], fitter.columns):
        return None, range(first, stop)
    points, weights, errors, _ = source.chunk(0, CHUNK)
    results = np.empty((stop - first, solver.size))
    solve_groups.run(
        solver.function_table, points, weights, errors, bounds, solver.options, results
    )
    # A single fit finds the row that is not finite, settles a doubt, and drops a hopeless start.
    outcomes = results[:, STATUS]
    is_open = (outcomes == status.NOT_FINITE) | (outcomes == status.DOUBTFUL)
    if start is not None:
        is_open = outcomes != status.OK
    unexplained = first + np.flatnonzero(is_open)
    return Run(first, fitter, solver, results, source.unit_error), unexplained.tolist()
