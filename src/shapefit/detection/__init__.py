"""The verb `detect`."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array, as_doubles
from ..data.checks import check_values
from ..data.inputs import array_source
from ..data.sources import ArraySource
from ..errors import FitError
from ..fitters import fitter_for
from ..results.fit import Fit
from ..robust.normals import check_normals, take_normals
from ..robust.options import Options
from ..robust.settling import settle
from .choice import Chooser
from .claims import Claims, grouped
from .cloud import distinct, is_tame, scales
from .found import labelled
from .graph import Graph, Rows
from .growth import Grower
from .models import Limits, resolve_all, rivals_of
from .patches import Patch, dimension_of
from .search import Progress, Search, part_of


def _share_out(
    source: ArraySource,
    choosers: list[Chooser],
    units: Array,
    normals: Any,
    seed: int,
    progress: Progress,
) -> list[Patch]:
    """The patches, each with the rows of the source that fall to it."""
    points = as_doubles(source.points)
    rows, places = distinct(points)
    usable = rows[is_tame(points, units)[rows]]
    if len(usable) < 3:
        return []
    graph = Graph(points, usable, units, dimension_of(choosers[0].fitters[0]) == 1)
    del points, usable
    claims, rng, share = Claims(graph), np.random.default_rng(seed), 0.7 / len(choosers)
    normals_of = None if normals is None else lambda own: take_normals(normals, graph.rows[own])
    for i, chooser in enumerate(choosers):
        search = Search(Grower(graph, chooser, claims.is_free, normals_of), claims)
        search.run(rng, part_of(progress, 0.25 + i * share, share))
    owners = np.full(source.count, -1, np.int32)
    owners[graph.rows] = claims.owners
    for number, own in enumerate(grouped(owners[rows][places], len(claims.patches))):
        claims.patches[number].rows = own
    return claims.patches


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
    check_values(source)

    report(0.0)
    fits: list[tuple[Fit[Any], Rows]] = []
    if source.count:
        units, finest = scales(source, fitters[0], models[0].timed)
        choosers = [
            Chooser(group, threshold and float(threshold), finest) for group in rivals_of(fitters)
        ]
        for patch in _share_out(source, choosers, units, normals, options.seed(), report):
            if patch.fitter not in fitters:
                continue
            with contextlib.suppress(FitError):  # its points went to other shapes
                own = ArraySource(source.points.take(patch.rows, 0))
                fit = settle(patch.fitter, own, patch.shape, float(patch.band))
                least = max(min_inliers or 0, 2 * patch.fitter.min_points)
                if fit.n_points >= least and bounds.allow(fit.shape):
                    fits.append((fit, patch.rows[fit.inliers]))
    fits.sort(key=lambda pair: -pair[0].n_points)
    report(1.0)
    return labelled(fits, source.count)
