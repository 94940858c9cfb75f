"""The verb `detect`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..data.checks import check_values
from ..data.inputs import array_source
from ..data.sources import ArraySource
from ..fitters import fitter_for
from ..fitters.base import Fitter
from ..results.fit import Fit
from ..robust.normals import check_normals, take_normals
from ..robust.options import Options
from .found import Rows, labelled
from .models import Limits, resolve_all


def _present(source: ArraySource) -> tuple[NDArray[Any], Rows | None]:
    """The points without those that hold a NaN, and their rows if any were left out."""
    points = source.points
    if (
        points.dtype.kind != "f"
        or not len(points)
        or np.isfinite([points.min(), points.max()]).all()
    ):
        return points, None
    is_present = ~np.isnan(points).any(1)
    check_values(ArraySource(np.where(is_present[:, None], points, 0)))
    return points[is_present], np.flatnonzero(is_present)


def _search_twice(
    fitters: list[Fitter], points: NDArray[Any], limits: Limits, **options: Any
) -> list[tuple[Fit[Any], Rows]]:
    """Other curves in the plane are sought along contours, and then in the points that are left."""
    from .contours.recasting import detect_recast
    from .regions import detect_regions

    report, is_left = options.pop("progress"), np.ones(len(points), np.bool_)
    found = detect_recast(fitters, points, **options, progress=lambda done: report(done / 2))
    for _, rows in found:
        is_left[rows] = False
    left, normals = np.flatnonzero(is_left), options["normals"]
    options |= {
        "normals": None if normals is None else normals[left],
        "progress": lambda done: report((1 + done) / 2),
    }
    rest = detect_regions(fitters, points[left], is_timed=False, limits=limits, **options)
    return found + [(fit, left[rows]) for fit, rows in rest]


def _search(
    fitters: list[Fitter], points: NDArray[Any], is_timed: bool, limits: Limits, **options: Any
) -> list[tuple[Fit[Any], Rows]]:
    """Lines, circles and ellipses in the plane have a search of their own, along contours."""
    if points.shape[1] == 2:
        from .contours.kinds import serves

        if serves(fitters):
            from .contours.search import detect_curves

            return detect_curves(fitters, points, **options)
        if not is_timed and all(fitter.codimension == 1 for fitter in fitters):
            return _search_twice(fitters, points, limits, **options)
    from .regions import detect_regions

    return detect_regions(fitters, points, is_timed=is_timed, limits=limits, **options)


def detect(
    models: Any,
    points: ArrayLike,
    *,
    threshold: float | None = None,
    min_inliers: int | None = None,
    limits: Mapping[str, Any] | None = None,
    normals: ArrayLike | None = None,
    rng: int | np.random.Generator | None = 0,
    progress: Callable[[float], object] | None = None,
) -> list[Fit[Any]]:
    """Find every connected patch that one of the models explains, the largest first.

    `models` is a model or a list of them. Each result is the least-squares fit of its own
    `inliers`, and no point is in two. `threshold` is the largest distance of an inlier; without
    it each shape gets its own. Shapes outside `limits`, or with fewer than `min_inliers`, are
    left out. `normals`, if you have them, must agree with an inlier's shape. `progress` is called
    with the fraction done.

    >>> import shapefit as sf
    >>> corner = [(x, 0.0) for x in range(1, 60)] + [(0.0, y) for y in range(1, 40)]
    >>> [fit.n_points for fit in sf.detect(sf.Line, corner)]
    [59, 39]
    """
    options = Options(threshold, min_inliers=min_inliers, rng=rng)
    models, report = resolve_all(models), progress or (lambda done: None)
    source = array_source(points, max(models, key=lambda model: model.dimension or 0))
    fitters = [fitter_for(model, source.dimension) for model in models]
    bounds = Limits(fitters, limits or {})
    if normals is not None:
        normals = check_normals(normals, source.count, source.dimension)
    points, present = _present(source)
    if normals is not None:
        normals = take_normals(normals, np.arange(source.count) if present is None else present)

    report(0.0)
    fits = _search(
        fitters,
        points,
        models[0].timed,
        bounds,
        threshold=threshold and float(threshold),
        normals=normals,
        seed=options.seed(),
        progress=report,
    )
    fits = [
        (fit, rows if present is None else present[rows])
        for fit, rows in fits
        if fit.n_points >= (min_inliers or 0) and bounds.allow(fit.shape)
    ]
    fits = [(fit, rows) for fit, rows in fits if bounds.allow_coverage(fit, source.points, rows)]
    fits.sort(key=lambda pair: -pair[0].n_points)
    report(1.0)
    return labelled(fits, source.count)
