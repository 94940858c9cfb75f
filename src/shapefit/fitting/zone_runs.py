"""`fit_many` for the zone methods: one call of the compiled solver for each run of groups."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.sources import ArraySource
from ..data.threads import run_tasks
from ..fitters.bound_solver import COUNT, RMS, STATUS, BoundSolver
from ..zones.fitter import ZoneFit, ZoneFitter
from ..zones.workspace import FIELDS, LEVEL, SCALE, SQUARES
from .fits import Run
from .groups import Groups
from .runs import Batch, Outcome, cut_runs, gather, join_run


@dataclasses.dataclass(kw_only=True)
class ZoneRun(Run):
    """Its `results` only feed the table. Each group's answer begins at its place in `starts`."""

    fitter: ZoneFitter
    answers: Array
    starts: NDArray[np.int64]

    @property
    def extras(self) -> dict[str, Any]:
        is_zone = self.fitter.method == "minimum-zone"
        return {"zone": 2 * self.answers[self.starts[:-1] + LEVEL]} if is_zone else {}

    def outcome(self, index: int) -> Outcome:
        begin, end = self.starts[index - self.start :][:2].tolist()
        return ZoneFit(self.fitter, self.answers[begin:end], end - begin - self.fitter.head)


def _fit_run(fitter: ZoneFitter, first: int, source: ArraySource, bounds: Any) -> ZoneRun:
    outcomes, answers, starts = fitter.solve_each(source, bounds)
    heads, counts = answers[starts[:-1, None] + np.arange(fitter.head)], np.diff(bounds)
    layout = BoundSolver(fitter.spec, 0, (), False, np.empty(0))
    results = np.zeros((len(counts), layout.size))
    results[:, STATUS], results[:, COUNT] = outcomes, counts
    results[:, layout.fields] = heads[:, FIELDS:]
    with np.errstate(all="ignore"):  # a failed fit holds anything
        results[:, RMS] = np.sqrt(heads[:, SQUARES] / counts) * heads[:, SCALE]
    return ZoneRun(first, layout, results, None, fitter=fitter, answers=answers, starts=starts)


def fit_zones(
    fitter: Any, groups: Groups, start: Any, fit_singly: Callable[[int], Outcome]
) -> Batch:
    """`fitter` is a `ZoneFitter`."""
    if not groups.has_only_points:
        raise fitter.weights_error()
    cuts = cut_runs(groups, fitter)

    def fit_part(k: int) -> tuple[Run | None, dict[int, Outcome]]:
        first, stop = cuts[k], cuts[k + 1]
        source, bounds = join_run(fitter, groups, first, stop)
        if source is None or start is not None or not fitter.is_own_gauge:
            return None, {index: fit_singly(index) for index in range(first, stop)}
        run = _fit_run(fitter, first, source, bounds)
        left = first + np.flatnonzero(run.results[:, STATUS])
        return run, {index: fit_singly(index) for index in left.tolist()}

    return gather(run_tasks(fit_part, len(cuts) - 1))
