"""`fit_many` for the zone methods: one call of the compiled solver for each run of groups."""

from collections.abc import Callable
from typing import Any

from ..data.threads import run_tasks
from .groups import Groups
from .runs import Batch, Outcome, cut_runs, join_run


def fit_zones(
    fitter: Any, groups: Groups, start: Any, fit_singly: Callable[[int], Outcome]
) -> Batch:
    """`fitter` is a `ZoneFitter`."""
    if {*groups.columns, *groups.shared} != {"points"}:
        raise fitter.weights_error()
    cuts = cut_runs(groups, fitter)

    def fit_part(k: int) -> list[Outcome]:
        first, stop = cuts[k], cuts[k + 1]
        source, bounds = join_run(fitter, groups, first, stop)
        if source is None or start is not None:
            return [*map(fit_singly, range(first, stop))]
        fits = fitter.fit_each(source, bounds)
        return [fit or fit_singly(index) for index, fit in enumerate(fits, first)]

    return [], dict(enumerate(fit for part in run_tasks(fit_part, len(cuts) - 1) for fit in part))
