"""Detection for any kind of model: from the user's points to the fit of each region."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array, as_doubles, take_rows
from ..data.sources import ArraySource
from ..errors import FitError
from ..fitters.base import Fitter
from ..results.fit import Fit
from ..robust.final_fit import refit_inliers
from .families import Family, Hypothesis, families_of
from .found import Rows
from .halos import sharpened, without_halos
from .models import Limits, competitions
from .points import Space, sampled
from .search import Progress, Search

_MOST = 2 / 3  # of a region's points, which its final fit must keep


def _final_fit(
    hypothesis: Hypothesis, families: list[Family], source: ArraySource, threshold: float
) -> tuple[Fitter, Fit[Any]] | None:
    """The least-squares fit of those points that lie within the threshold of it, and its fitter.

    A fitter refuses points that a simpler shape explains, so then the simpler ones are tried.
    """
    own = hypothesis.family
    for family in reversed(families[: families.index(own) + 1]):
        with contextlib.suppress(FitError):
            if family is own:
                start = own.shape(hypothesis.values)
            else:
                start = family.fitter.fit_sample(source.points[sampled(np.arange(source.count))])
            fit = refit_inliers(family.fitter, source, start, threshold)
            if fit.n_points >= max(family.fewest, _MOST * source.count):
                return (family.fitter, fit) if family.limits else None
            if family is own:
                break
    return None


def detect_regions(
    fitters: list[Fitter],
    points: NDArray[Any],
    *,
    is_timed: bool,
    threshold: float | None,
    normals: Array | None,
    limits: Limits,
    seed: int,
    progress: Progress,
) -> list[tuple[Fit[Any], Rows]]:
    """The fits, each with the rows of its inliers. The points must be finite."""
    if not len(points):
        return []
    fits: list[tuple[Fit[Any], Rows]] = []
    with Space(as_doubles(points), normals, is_timed) as space:
        groups, is_free = competitions(fitters, is_timed), np.zeros(len(points), bool)
        is_free[space.usable] = True
        for turn, group in enumerate(groups):
            families = families_of(group, fitters, space, limits)

            def report(done: float, turn: int = turn) -> None:
                progress((turn + done) / len(groups))

            search = Search(space, families, threshold and threshold / space.unit, seed, report)
            for hypothesis, band, rows in search.run(np.flatnonzero(is_free)):
                is_free[rows] = False
                source = ArraySource(take_rows(points, rows))
                if end := _final_fit(hypothesis, families, source, threshold or band * space.unit):
                    fitter, fit = end
                    found = fit, rows[fit.inliers]
                    fits.append(found if threshold else sharpened(fitter, found, points))
    return fits if is_timed else without_halos(fits, points)
