"""Refit a shape where it stands clear of other things.

The next face of a roof, or a clump that lies across an edge, has points in the band too. They bend
the fit and widen the band, which then takes in more of them.
"""

import contextlib
import math
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...errors import FitError
from ..kernels.refitting import three_sigma
from .candidate import Candidate
from .subsample import Subsample

_ROUNDS = 6  # a band that held only the core of the noise has grown to it after four
_RUNAWAY = 3.5  # times the first band, which may hold only the points within one deviation
_STEADY = 0.1  # of the band; half of a few hundred points tell it no better
_FEWEST = 24  # clear points; fewer tell neither the shape nor its noise
_DRAGGED = 1.15  # times the rms of the clear part, which a shift of half a deviation gives
_SHARES = np.geomspace(0.8, 0.25, 10)  # of the inliers; faster steps leave the core behind
_MOST_CONCENTRATED = 384  # inliers; a quarter of them still place any shape
_MOST_ROUNDS = 200  # only a bound: a few are usual


def band_of(deviations: Array, codimension: int, freedom: int) -> float:
    """The three-sigma band of points that are mostly inliers, grown from their median."""
    band = three_sigma(codimension, math.inf) * float(np.median(deviations))
    for _ in range(_MOST_ROUNDS):
        inside = deviations[deviations <= band]
        spare = max(len(inside) * codimension - freedom, 1)
        band, before = three_sigma(codimension, spare) * math.sqrt(inside @ inside / spare), band
        if band == before:
            break
    return band


def concentrated(subsample: Subsample, found: Candidate) -> Any:
    """The shape after refits to ever fewer of its nearest inliers, which lead to any sharp core
    (the concentration steps of Rousseeuw and Van Driessen, 2006)."""
    fitter, shape = subsample.fitter, found.shape
    points = subsample.points[np.flatnonzero(found.inliers)[:_MOST_CONCENTRATED]]
    with contextlib.suppress(FitError):
        for share in _SHARES:
            kept = max(int(share * len(points)), 2 * fitter.min_points)
            nearest = abs(fitter.distance(shape, points)).argsort()[:kept]
            shape = fitter.fit_sample(points[nearest], shape)
    return shape


def is_dragged(subsample: Subsample, found: Candidate, refitted: Any) -> bool:
    """Whether refits have drawn it away from its clear part. A clump across the band brings in
    more points with each step toward it."""
    traits = subsample.traits
    if traits.codimension > 1 or traits.has_sides or not found.has_full_flanks:
        return False
    rows = found.clear_part.rows
    after = subsample.fitter.distance(refitted, subsample.points[rows])
    before = np.linalg.norm(found.residuals[rows])
    return len(rows) >= _FEWEST and bool(np.linalg.norm(after) > _DRAGGED * before)


def refit_where_clear(subsample: Subsample, first: Candidate, narrowest: float) -> Candidate | None:
    """With the shape and the band of its clear part; None unless these settle."""
    fitter, traits, found = subsample.fitter, subsample.traits, first
    for _ in range(_ROUNDS):
        rows = found.clear_part.rows
        if len(rows) < _FEWEST:
            return None
        points = subsample.points[rows]
        try:
            shape = fitter.fit_sample(points, found.shape)
        except FitError:
            return None
        residuals = abs(fitter.distance(shape, points))
        if subsample.is_scaled:
            residuals *= subsample.array("scales")[rows]
        band = band_of(residuals, traits.codimension, traits.freedom)
        band = max(band, narrowest, subsample.state["roundoff"])
        new = subsample.assess(shape, band) if band < _RUNAWAY * first.band else None
        if new is None:
            return None
        if math.isclose(band, found.band, rel_tol=_STEADY):
            new.score = first.score
            return new
        found = new
    return None
