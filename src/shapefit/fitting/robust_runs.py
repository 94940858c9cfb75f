"""Robust fits of many groups: by the fast path in compiled runs, and the rest one by one."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.inputs import array_source
from ..data.sources import CHUNK, NO_ERRORS, ArraySource
from ..data.threads import run_tasks
from ..errors import FitError
from ..fitters.assessment import Assessment
from ..fitters.base import Fitter
from ..noise.sample import Samples, rooms_for
from ..results.fit import Fit
from ..robust.fast_path import fit_groups_fast, has_fast_path
from ..robust.normals import check_normals, estimate_by_group, take_normals
from ..robust.options import Options
from ..robust.workspace import SUBSAMPLE, Workspace
from .fits import Run
from .groups import Groups
from .runs import Batch, Outcome, cut_runs

_GROUPS_AT_ONCE = 128  # even if all are left open, they end soon enough for Ctrl-C


@dataclasses.dataclass(kw_only=True)
class RobustRun(Run):
    """`inliers` covers the points of all its groups, which begin at `bounds`."""

    threshold: float
    trials: Array
    confidences: Array
    inliers: NDArray[np.bool_]
    bounds: NDArray[np.int64]

    @cached_property
    def assessment(self) -> Assessment:
        offered = np.diff(self.bounds)
        return Assessment(
            self.solver, self.results, self.samples, self.unit_error, self.threshold, offered
        )

    @property
    def extras(self) -> dict[str, Any]:
        return {"threshold": self.threshold, "trials": self.trials, "confidence": self.confidences}

    def outcome(self, index: int) -> Outcome:
        outcome = super().outcome(index)
        return outcome if isinstance(outcome, FitError) else self._completed(index, outcome)

    def evaluated(self) -> Iterator[tuple[int, Fit[Any]]]:
        return ((index, self._completed(index, fit)) for index, fit in super().evaluated())

    def _completed(self, index: int, fit: Fit[Any]) -> Fit[Any]:
        row = index - self.start
        fit.inliers = self.inliers[self.bounds[row] : self.bounds[row + 1]].copy()
        fit.threshold, fit.trials = self.threshold, int(self.trials[row])
        fit.confidence = float(self.confidences[row])
        return fit


def _normals(workspace: Workspace, source: ArraySource, given: Any, bounds: Any) -> Array:
    """One a point, if the samples need them."""
    if not workspace.traits.needs_normals:
        return NO_ERRORS
    workspace.set_normals(np.empty((SUBSAMPLE, source.dimension)))
    if given is None:
        return estimate_by_group(source.chunk(0, CHUNK), bounds)
    return take_normals(check_normals(given, *source.points.shape), np.arange(source.count))


def _fit_run(
    fitter: Any, groups: Groups, rows: range, options: Options, seeds: Any, start: Any
) -> RobustRun | None:
    bounds = groups.bounds[rows.start : rows.stop + 1] - groups.bounds[rows.start]
    counts = np.diff(bounds)
    if counts.min() > SUBSAMPLE:
        return None
    try:
        arguments = groups.joined(rows.start, rows.stop)
        points, given = arguments.pop("points"), arguments.pop("normals", None)
        source = array_source(points, fitter.spec.kind, **arguments)
        if source.points.shape != (bounds[-1], fitter.columns) or not has_fast_path(
            fitter, source, options
        ):
            return None
        workspace = Workspace(
            fitter, options, int(counts.max().clip(1, SUBSAMPLE)), source.precision, False
        )
        normals = _normals(workspace, source, given, bounds)
    except (TypeError, ValueError):  # each group then gets its own reason
        return None
    table = np.zeros((len(bounds), 3), np.int64)
    table[:, 0], table[:-1, 2] = bounds, seeds[rows.start : rows.stop]
    table[1:, 1] = np.cumsum(rooms_for(counts, fitter.columns, source.weighted))
    fits = fit_groups_fast(workspace, source, table, int(counts.min()), normals, start)
    return RobustRun(
        rows.start,
        fits.solver,
        np.ascontiguousarray(fits.results),
        source.unit_error,
        Samples(fits.blocks, table[:, 1].copy()) if len(fits.blocks) else None,
        threshold=float(options.threshold or 0),
        trials=fits.trials,
        confidences=fits.confidences,
        inliers=fits.inliers,
        bounds=bounds,
    )


@contextlib.contextmanager
def _cancelling(options: Options) -> Iterator[None]:
    """If this thread fails, end the searches of the others, whose results will not be read."""
    try:
        yield
    except BaseException:
        options.is_cancelled = True
        raise


def fit_robustly(
    fitter: Fitter,
    groups: Groups,
    options: Options,
    start: Any,
    fit_one: Callable[[int, int], Outcome],
) -> Batch:
    """The runs, and the outcomes that overrule them. `fit_one` takes a group's index and seed."""
    start = None if start is None else fitter.first_guess(start)
    # A generator is drawn from in the groups' order, whichever thread fits them.
    is_shared = isinstance(options.rng, int)
    seeds = [options.seed()] * len(groups) if is_shared else [options.seed() for _ in groups.labels]
    parts = [
        range(first, min(first + _GROUPS_AT_ONCE, stop))
        for begin, stop in itertools.pairwise(cut_runs(groups, fitter))
        for first in range(begin, stop, _GROUPS_AT_ONCE)
        if options.threshold and fitter.spec
    ]

    def each(task: Callable[[int], Any], count: int) -> list[Any]:
        return run_tasks(task, count) if fitter.is_thread_safe else [*map(task, range(count))]

    runs = each(lambda k: _fit_run(fitter, groups, parts[k], options, seeds, start), len(parts))
    runs, is_open = [run for run in runs if run], np.ones(len(groups), np.bool_)
    for run in runs:
        is_open[run.rows] = run.confidences == 0
    left = np.flatnonzero(is_open).tolist()

    def fit_left(k: int) -> Outcome:
        with _cancelling(options):
            return fit_one(left[k], seeds[left[k]])

    with _cancelling(options):  # Ctrl-C may also come while this thread waits for the others
        outcomes = each(fit_left, len(left))
    return runs, dict(zip(left, outcomes, strict=True))
