"""A large cylinder or circle passes for a plane or a line, so the largest flat thing would win."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...fitters.base import Fitter
from ...results.extents.sides import backdrop_of
from ..kernels.significance import BY_CONTRAST
from ..options import Options
from .candidate import TAILS, Candidate
from .rounding import Floor
from .subsample import Subsample

FLAT_PAIRS = 0.33  # an ellipse that runs along two edges has 0.45, and a noisy half circle 0.2
_FLAT_SHARE = 0.4  # of a shape's points; under a half, for that ellipse's sake
_NEARLY_ALL = 0.85  # as many as it has, in its own band; a line holds most of any shallow arc
LEAST_LEFT = 8  # points beyond a sample; with fewer, no other shape could stand out
_NEARLY_AS_GOOD = 2.0  # times the shape's rms; a real table or edge is a little warped
_NARROWEST = 2.0  # bands, as an rms breadth; a slab through a tapering stem has about one
_TRIALS = 24  # among points that are largely its own


class FlatFitter(Fitter):
    """A line or plane in any dimension, as a point and its normals. It compiles nothing."""

    def __init__(self, columns: int, codimension: int) -> None:
        self.columns, self.codimension = columns, codimension
        self.min_points = columns - codimension + 1
        self.name = "line" if self.min_points == 2 else "plane"

    def fit_sample(self, points: Array, start: Any = None) -> tuple[Array, Array]:
        center = points.mean(axis=0)
        offsets = (points - center) / (abs(points - center).max() or 1)
        return center, np.linalg.eigh(offsets.T @ offsets)[1][:, : self.codimension]

    def distance(self, shape: tuple[Array, Array], points: Array) -> Array:
        across = (points - shape[0]) @ shape[1]
        return np.asarray(across[:, 0] if self.codimension == 1 else np.hypot.reduce(across, 1))


@dataclasses.dataclass
class FlatRival:
    fitter: FlatFitter
    found: Candidate
    rms_ratio: float  # its rms over the shape's, on the points that they share

    @property
    def reach(self) -> float:
        return TAILS * self.found.band

    def misses(self, points: Array, sigma: Any = None, within: Any = np.inf) -> NDArray[np.bool_]:
        """Which points lie beyond even the tails of its noise, or beyond the distances `within`."""
        reach = np.minimum(self.reach, within)
        with np.errstate(all="ignore"):  # an absent point may hold anything
            return np.asarray(abs(self.fitter.distance(self.found.shape, points)) > reach)


def flat_rival(
    winner: Candidate, subsample: Subsample, steps: Array, is_whole: bool
) -> FlatRival | None:
    """The line or plane that holds much of the winner's points about as well, if there is one."""
    if subsample.traits.has_sides:  # each is flat, and only some are not the shape's own
        backdrop = backdrop_of(winner.shape, subsample.points, winner.band)
        if backdrop is None:
            return None
        plane = dataclasses.replace(winner, shape=(backdrop[0], backdrop[1][:, None]))
        return FlatRival(FlatFitter(subsample.fitter.columns, 1), plane, np.inf)
    left = subsample.count - winner.count * winner.flat_pairs
    if winner.flat_pairs < FLAT_PAIRS or (
        is_whole and left < subsample.traits.sample_size + LEAST_LEFT
    ):
        return None
    fitter = FlatFitter(subsample.fitter.columns, subsample.fitter.codimension)
    # Its own noise is the best band for it; but patches that run on into others have none.
    for threshold in (None, winner.band):
        if rival := _rival(subsample, winner, steps, fitter, threshold):
            return rival
    return None


def _rival(
    subsample: Subsample,
    winner: Candidate,
    steps: Array,
    fitter: FlatFitter,
    threshold: float | None,
) -> FlatRival | None:
    seed = int(subsample.state["random"])
    flats = Subsample(fitter, Options(threshold), subsample.points, subsample.precision, seed)
    own, floor = winner.inliers[flats.order], Floor(flats, steps)
    bands = floor.everywhere, np.inf
    found = flats.run(
        _TRIALS, np.flatnonzero(own), ignored=~own, by_contrast=not threshold, bands=bands
    )
    if found and not threshold and (least := floor.under(found)) > found.band:
        found = flats.refit(found.shape, least, least)
    if not (found and found.stands_out == BY_CONTRAST):
        return None
    shared = flats.points[own & found.inliers]
    is_lesser = threshold and found.count < _NEARLY_ALL * winner.count
    if is_lesser or len(shared) < _FLAT_SHARE * winner.count:
        return None
    narrowest = _NARROWEST * max(winner.band, found.band)
    breadths = np.linalg.svd((shared - shared.mean(0)) / narrowest, compute_uv=False)
    if breadths[-1 - fitter.codimension] ** 2 < len(shared):  # a rough pole lies in any plane
        return None
    flat, curved = (
        np.linalg.norm(distances / winner.band) + 1e-9
        for distances in (
            fitter.distance(found.shape, shared),
            subsample.fitter.distance(winner.shape, shared),
        )
    )
    return (
        FlatRival(fitter, found, float(flat / curved)) if flat < _NEARLY_AS_GOOD * curved else None
    )
