"""How distances are compared with the threshold where the noise is not round and even."""

import dataclasses
import math
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.covariance import correlation_factors
from ..data.sources import ArraySource
from ..fitters.base import Fitter
from .kernels.refitting import three_sigma
from .search.candidate import MANY, Candidate
from .search.choice import SHARPER
from .search.clearing import band_of
from .search.rounding import Floor
from .search.searches import OVERSTATED
from .search.subsample import Subsample

_REFITS = 3  # outliers in the precise direction spoil the first fit, and the band that it gives
_EXACT = 1e-9  # of a point's largest sigma: stands in for a sigma of zero


@dataclasses.dataclass
class SigmaDistance:
    """How distances are judged where sigma differs: as if each point had the `usual` sigma."""

    usual: float
    shared: Array | None = None  # sigma by axis, if all the points have the same

    def distances(self, fitter: Fitter, shape: Any, points: Array, sigma: Any) -> Array:
        return self.usual * self.deviations(fitter, shape, points, sigma)

    def deviations(self, fitter: Fitter, shape: Any, points: Array, sigma: Any) -> Array:
        """Each point's distance in its own standard deviations."""
        sigma = np.asarray(sigma if self.shared is None else self.shared[None], np.float64)
        if sigma.shape[1] == 1:
            return np.asarray(abs(fitter.distance(shape, points)) / sigma[:, 0])
        if (exact := fitter.deviations(shape, points, sigma)) is not None:
            return exact
        sigma, correlations = sigma[:, : fitter.columns], sigma[:, fitter.columns :]
        feet, sigma = shape.project(points), sigma.clip(_EXACT * sigma.max(1, keepdims=True))
        offsets, lower = points - feet, None
        if correlations.size:
            lower = correlation_factors(correlations, fitter.columns)
        if fitter.codimension + 1 < fitter.columns:  # a surface: only its normal's error counts
            spread = offsets * sigma
            spread = spread if lower is None else np.einsum("ni,nij->nj", spread, lower)
            return np.asarray((offsets**2).sum(1) / np.sqrt((spread**2).sum(1) + 1e-300))
        # On a curve, the likeliest point lies along the tangent from the nearest.
        nudge = self.usual * np.sqrt(np.arange(2, 2 + fitter.columns))
        tangents, offsets = (shape.project(feet + nudge) - feet) / sigma, offsets / sigma
        if lower is not None:
            tangents, offsets = np.linalg.solve(lower, np.stack([tangents, offsets], 2)).transpose(
                2, 0, 1
            )
        along = (offsets * tangents).sum(1) / ((tangents * tangents).sum(1) + 1e-300)
        return np.asarray(np.linalg.norm(offsets - along[:, None] * tangents, axis=1))


@dataclasses.dataclass
class RibbonDistance:
    """For a flat curve in space whose points form a ribbon, as a thick slice of a trunk does.
    A round band as wide as the ribbon would take in whatever lies against its face."""

    thin_way: int  # 0 if it is thin within the curve's plane, and 1 if across it
    stretch: float  # the threshold over the band that way

    def distances(self, fitter: Fitter, shape: Any, points: Array, sigma: Any) -> Array:
        offsets = _offsets(fitter, shape, points)
        return np.asarray(np.maximum(np.hypot(*offsets), self.stretch * offsets[self.thin_way]))


ScaledDistance = SigmaDistance | RibbonDistance


def refit_by_axis(
    subsample: Subsample, best: Candidate, scaled: SigmaDistance, sigma: Any, unit: float | None
) -> tuple[Any, float]:
    """The search took errors to be round. Find the shape and threshold for the inliers' `sigma`."""
    fitter, points = subsample.fitter, subsample.points[best.inliers]
    inliers = ArraySource(points, None, sigma, scaled.shared, unit)
    shape, kept = best.shape, np.arange(len(points))
    for _ in range(_REFITS):
        shape = fitter.fit(inliers.rows(kept), shape).shape
        deviations = scaled.deviations(fitter, shape, points, sigma)
        band = band_of(deviations, fitter.codimension, subsample.traits.freedom)
        band = min(max(band, three_sigma(fitter.codimension, math.inf)), OVERSTATED * band)
        kept = np.flatnonzero(deviations <= band)
    return shape, max(band * scaled.usual, float(subsample.state["roundoff"]))


def _offsets(fitter: Fitter, shape: Any, points: Array) -> tuple[Array, Array]:
    """How far each point lies from the curve within its plane, and across that."""
    distances, across = fitter.distance(shape, points), abs((points - shape.center) @ shape.normal)
    return np.sqrt(np.maximum(distances - across, 0) * (distances + across)), across


def ribbon_of(
    subsample: Subsample, found: Candidate, floor: Floor
) -> tuple[Any, RibbonDistance] | None:
    """A better shape, and how to measure from it, if the inliers lie much closer to it one way."""
    fitter = subsample.fitter
    is_flat_curve = fitter.spec and fitter.codimension == 2 and "normal" in fitter.spec.places
    if not is_flat_curve or found.count < MANY:
        return None
    shape, points = found.shape, subsample.points[found.inliers]
    narrowest = max(floor.under(found), subsample.state["roundoff"])
    for _ in range(_REFITS):
        offsets = _offsets(fitter, shape, points)
        bands = [band_of(sizes, 1, subsample.traits.freedom // 2) for sizes in offsets]
        way, band = int(np.argmin(bands)), max(min(bands), narrowest)
        if SHARPER * band > found.band:
            return None
        shape = fitter.fit(ArraySource(points[offsets[way] <= band]), shape).shape
    return shape, RibbonDistance(way, found.band / band)
