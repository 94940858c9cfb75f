"""Turn pieces into full fits, each by orthogonal least squares on its own points."""

import contextlib
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array, as_doubles
from ...data.sources import ArraySource
from ...data.threads import run_tasks
from ...errors import FitError
from ...fitters.base import Fitter
from ...fitting.groups import Groups
from ...fitting.runs import cut_runs, fit_run
from ...jit import second_core
from ...results.fit import Fit
from ...robust.final_fit import refit_inliers
from .kinds import Kinds
from .members import rows_by_piece
from .pieces import Rows, named_columns

# Members were chosen by an approximate distance from an approximate fit. Only where one lies
# beyond this share of the band is the exact distance likely to be outside it.
_SURELY_INSIDE = 0.85
_TRIAL_POINTS = 32  # of an ellipse, which are fitted only so that the solver is compiled


class _Consecutive(Groups):
    """Groups that already lie end to end."""

    def __init__(self, points: NDArray[Any], bounds: Rows) -> None:
        super().__init__({"points": points}, {})
        self.labels, self.bounds = np.arange(len(bounds) - 1), bounds

    def joined(self, start: int, stop: int) -> dict[str, Any]:
        return {"points": self.columns["points"][self.bounds[start] : self.bounds[stop]]}


def _compile_fit(fitter: Fitter) -> None:
    turn = np.arange(_TRIAL_POINTS)
    _fit_each(fitter, _Consecutive(np.c_[2 * np.cos(turn), np.sin(turn)], np.array([0, len(turn)])))


def compiling_ahead(kinds: Kinds) -> contextlib.AbstractContextManager[None]:
    """If the body must compile, the command's second core starts on the final fits meanwhile."""
    order = sorted(kinds.fitters, reverse=True)
    tasks = [functools.partial(_compile_fit, kinds.fitters[kind]) for kind in order]
    return second_core.sharing([lambda: None, *tasks])  # the first stands for the body


def _fit_each(fitter: Fitter, groups: Groups) -> list[Fit[Any] | FitError]:
    def fit_part(k: int) -> list[Fit[Any] | FitError]:
        run, left = fit_run(fitter, groups, cuts[k], cuts[k + 1], None)
        return [
            _fit_alone(fitter, groups.one(i)["points"])
            if run is None or i in left
            else run.outcome(i)
            for i in range(cuts[k], cuts[k + 1])
        ]

    cuts = cut_runs(groups, fitter)
    return [fit for part in run_tasks(fit_part, len(cuts) - 1) for fit in part]


def _fit_alone(fitter: Fitter, points: NDArray[Any]) -> Fit[Any] | FitError:
    try:
        return fitter.fit(ArraySource(points))
    except FitError as error:
        return error


def _within_band(
    fitter: Fitter, fit: Fit[Any], points: NDArray[Any], rows: Rows, threshold: float | None
) -> tuple[Fit[Any], Rows]:
    """Widen a band of our own choosing to hold every point, or keep to the one that was given."""
    own = as_doubles(points.take(rows, 0))
    farthest = float(abs(fitter.distance(fit.shape, own)).max())
    if threshold is None:
        fit.threshold = max(fit.threshold or 0.0, farthest)
    elif farthest > threshold:
        fit = refit_inliers(fitter, ArraySource(own), fit.shape, threshold)
        rows = rows[fit.inliers]
    return fit, rows


def fit_pieces(
    kinds: Kinds,
    table: Array,
    points: NDArray[Any],
    owners: Rows,
    unit: float,
    threshold: float | None,
) -> list[tuple[Fit[Any], Rows]]:
    """Each piece's fit, with the rows of its inliers. `points` are the caller's own, unscaled."""
    columns, found = named_columns(table), []
    if threshold:  # a slice of a thicker curve is no shape
        columns["count"] *= columns["variance"] <= (threshold / unit) ** 2
    for kind, fitter in sorted(kinds.fitters.items(), reverse=True):
        chosen = ((columns["kind"] == kind) & (columns["count"] > 0)).nonzero()[0]
        if not len(chosen):
            continue
        rows, bounds = rows_by_piece(owners, chosen, len(table))
        fits = _fit_each(fitter, _Consecutive(points.take(rows, 0), bounds))
        ends, bands = bounds.tolist(), (columns["band"][chosen] * unit).tolist()
        are_inside = (columns["outermost"][chosen] < _SURELY_INSIDE**2).tolist()
        for k, fit in enumerate(fits):
            if isinstance(fit, FitError):  # its points do not fix so many parameters
                columns["kind"][chosen[k]], columns["outermost"][chosen[k]] = kind - 1, 1
                continue
            own, fit.threshold = rows[ends[k] : ends[k + 1]], threshold or bands[k]
            if are_inside[k] and threshold is None:
                found.append((fit, own))
            else:
                with contextlib.suppress(FitError):  # too few points keep to the threshold
                    found.append(_within_band(fitter, fit, points, own, threshold))
    return found
