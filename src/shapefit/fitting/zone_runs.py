"""`fit_many` for the zone methods: one call of the compiled solver for each run of groups."""

import contextlib
from collections.abc import Callable
from typing import Any

from ..data.inputs import array_source
from ..data.sources import CHUNK
from ..data.threads import run_tasks
from ..errors import FitError
from ..results.fit import Fit
from .groups import Groups
from .runs import cut_runs

Outcome = Fit[Any] | FitError


def fit_zones(fitter: Any, groups: Groups, fit_one: Callable[[int], Outcome]) -> dict[int, Outcome]:
    """`fitter` is a `ZoneFitter`. `fit_one` gets the groups that it leaves, and their reasons."""
    cuts = cut_runs(groups, fitter)

    def fit_run(k: int) -> list[Outcome]:
        first, stop = cuts[k], cuts[k + 1]
        bounds, fits = (
            groups.bounds[first : stop + 1] - groups.bounds[first],
            [None] * (stop - first),
        )
        with contextlib.suppress(TypeError, ValueError):  # the groups do not join as they are
            if bounds[-1] <= CHUNK:
                arguments = groups.joined(first, stop)
                source = array_source(arguments.pop("points"), fitter.spec.kind, **arguments)
                if source.points.shape == (bounds[-1], fitter.columns):
                    fits = fitter.fit_each(source, bounds)
        return [fit or fit_one(index) for index, fit in enumerate(fits, first)]

    return dict(enumerate(fit for run in run_tasks(fit_run, len(cuts) - 1) for fit in run))
