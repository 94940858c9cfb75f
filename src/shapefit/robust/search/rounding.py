"""The narrowest band that rounded coordinates allow."""

import math

import numpy as np

from ...data.arrays import Array
from ...noise.rounding import COARSE_PAIR, LEVELLED, axis_steps
from ..kernels.scoring import surprise
from .candidate import Candidate
from .subsample import Subsample

_STEPS = 1.5  # a band of so many steps ends between two levels
_FEW_LEVELS = 4  # a shape that crosses more cannot hide in one, so its residuals show the rounding
_SHEETS = 2.0  # times a shape's points lie within its steps, if it is one sheet of several
_APART, _EXACT = 8.0, 1000.0  # bands; levels lie farther apart, and noise is never so small
_GAUGE = 0.003  # of the spread; coarser even steps are more often those of a shaft or a stair
_SHARP_LEVEL = 30.0  # bands; sheets with their own noise seldom lie so far apart, and evenly
_NEXT_LEVEL = 0.05  # of a level's points lie on the next; fewer may as well be outliers
_BY_CHANCE = math.log(1e4)  # the odds against outliers that lie on levels as well
_NEAR = 0.2  # of the spread; the smallest outline in pixels has such steps
_LEVEL_WITNESSES = 256  # points; a level with 3% of them has two among these
_WITNESSES = 16  # inliers, at which the shape's normal is taken


def steps_along_axes(subsample: Subsample) -> Array:
    """A row for each axis that is rounded, if any level holds enough points to matter."""
    spatial, points = subsample.traits.spatial, subsample.points[:_LEVEL_WITNESSES]
    values = np.sort(points[:, :spatial], axis=0)
    if (values[1:] != values[:-1]).all():
        return points[:0]
    steps = axis_steps(subsample.points)[:spatial]
    return np.asarray((np.eye(spatial, points.shape[1]) * steps[:, None])[steps > 0])


class Floor:
    """`steps` has a row for each direction in which the points are rounded, and `across` is the
    step of the distances themselves."""

    def __init__(self, subsample: Subsample, steps: Array, across: float = 0.0) -> None:
        self._subsample, self.steps = subsample, steps
        self._lengths = [math.hypot(*step) for step in steps.tolist()]
        # On a full grid, a shape may also run along a diagonal.
        lengths = sorted(self._lengths, reverse=True)
        grid = (
            lengths[subsample.traits.spatial - 1] if len(steps) >= subsample.traits.spatial else 0.0
        )
        self.everywhere = _STEPS * max(grid, across)
        self._most = _STEPS * math.hypot(*lengths)

    def under(self, candidate: Candidate) -> float:
        """How far a step in each direction moves a point off this shape, with a margin."""
        is_one_grid = self._most <= 2 * self.everywhere
        if is_one_grid or candidate.band > 2 * self._most:
            return self.everywhere
        inliers = self._subsample.points[candidate.inliers]
        spans = np.ptp((inliers - inliers[0]) @ (self.steps.T / self._lengths), axis=0)
        probes = inliers[:_WITNESSES] + np.vstack([0 * inliers[0], self.steps])[:, None]
        distances = self._subsample.fitter.distance(
            candidate.shape, probes.reshape(-1, probes.shape[2])
        )
        distances = distances.reshape(len(probes), -1)
        shifts = ((distances[1:] - distances[0]) ** 2).mean(1)
        # Steps that it crosses may be exact, as a grid's are. But they may also line up with a
        # camera's rows, in sheets side by side.
        floor = _STEPS * math.sqrt(shifts.sum())
        if np.count_nonzero(candidate.residuals <= floor) < _SHEETS * candidate.count:
            floor = _STEPS * math.sqrt(shifts[spans / self._lengths <= _FEW_LEVELS].sum())
        return max(floor, self.everywhere)


def step_across(subsample: Subsample, level: Candidate) -> float:
    """The step of the distances from this shape, or zero. A gauge rounds what it reads, such as a
    radius, and not the coordinates that are worked out from that."""
    band, coarsest = level.band, _GAUGE * subsample.state["spread"]
    if subsample.fitter.codimension > 1 or _SHARP_LEVEL * band > coarsest:
        return 0.0
    others = np.sort(level.residuals[~level.inliers & (level.residuals < coarsest)])
    if not len(others):
        return 0.0
    counts = others.searchsorted(others + 2 * band, "right") - np.arange(len(others))
    first = np.argmax(counts >= max(2, _NEXT_LEVEL * level.count))
    step = float(others[first + counts[first] // 2])
    if step < _SHARP_LEVEL * band or counts[first] < max(2, _NEXT_LEVEL * level.count):
        return 0.0
    rungs = subsample.fitter.distance(level.shape, subsample.points[~level.inliers]) / step
    rungs = rungs[(abs(rungs) > 0.5) & (abs(rungs) < _FEW_LEVELS)]
    on = np.rint(rungs[abs(rungs - np.rint(rungs)) < 2 * band / step])
    is_sure = surprise(len(on) - 1.0, len(rungs) - 1.0, 4 * band / step) > _BY_CHANCE
    is_fine_pair = _EXACT * band < step < COARSE_PAIR * subsample.state["spread"]
    is_ladder = len(np.unique(on)) > 1 or is_fine_pair
    return step if is_ladder and is_sure and len(on) > LEVELLED * len(rungs) else 0.0


def hints_at_levels(subsample: Subsample, candidate: Candidate) -> bool:
    """Whether the shape is so sharp, with other points so near, that it may be one level of a
    rounding that `axis_steps` cannot see."""
    others = candidate.residuals.compress(~candidate.inliers)
    nearest = others.min(initial=math.inf)
    if not _APART * candidate.band < nearest < _NEAR * subsample.state["spread"]:
        return False
    is_level = np.count_nonzero(others < nearest + 2 * candidate.band) > 1
    return bool(is_level or nearest > _EXACT * candidate.band)
