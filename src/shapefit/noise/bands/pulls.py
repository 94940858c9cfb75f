"""Find form error that is too faint for the sample, in the sums that a large fit makes anyway.

A pass over the points is summed in bands of adjacent rows, which in a scan are neighbours. Form
error makes a whole band pull the fit one way, by more than its noise explains. The spread of those
pulls then gives the covariance (the cluster jackknife of Bell and McCaffrey, 2002).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...data.arrays import Array
from ...data.sources import NO_ERRORS, NO_WEIGHTS
from ...solvers.evaluate import run_pass
from ..patterns import FINAL_ALARM, chi2_deviate
from ..residuals import sorted_axes
from ..sandwich import wider
from .sums import Bands

# Many narrow bands show short waves, and a few wide ones long waves. The covariance is from few,
# as narrow ones share their waves. They must outnumber the parameters, which absorb their pulls.
_MOST, _FEWEST, _A_PARAMETER = 64, 6, 2
_STUDENT = 2.0  # over the number of bands, the share by which their Student's t exceeds 2 at 95%
_SAME_SHAPE = 1e-3  # relative; the last step of a fit is far shorter, and another minimum farther
_LEAST_SPARE = 0.2  # of what fixes a direction, outside one band; with less, the rest cannot judge
_FINEST = 1e-10  # of the frame; with less noise, a pull would be the rounding of its sum


class Grams(NamedTuple):
    """A row for each band."""

    counts: Array  # of residuals
    matrices: Array  # of [Jacobian | residual]


def grams_of(bands: Bands, model: Any, local: Array) -> Grams | None:
    """Of the bands that have points, at this shape. None if they were summed at another."""
    side = model.features if model.geometry.linear else model.freedom + 1
    sums = np.concatenate(bands.tables)
    sums = sums[sums[:, side * side] > 0]
    matrices = sums[:, : side * side].reshape(-1, side, side)
    if model.geometry.linear:
        rows = _linear_rows(model, local)[:, None]
        matrices = (rows.mT @ matrices @ rows).sum(axis=0)
    elif math.dist(local, bands.state[: model.size]) > _SAME_SHAPE * math.hypot(*local):
        return None
    return Grams(sums[:, side * side] * model.geometry.rows, matrices)


def _linear_rows(model: Any, local: Array) -> Array:
    """For each component, the matrix that takes (1, x, y, ...) to [Jacobian | residual]."""
    d = model.dimension
    corners, frame = np.eye(d + 1, d, -1), np.repeat([0.0, 1.0], [d, d + 1])
    table = np.empty((d + 1, d + model.geometry.rows * (model.freedom + 1)))
    run_pass.run(
        model.routine("residuals"), corners, NO_WEIGHTS, NO_ERRORS, frame, local, table.ravel()
    )
    table[1:] -= table[0]
    return table[:, d:].reshape(d + 1, model.geometry.rows, -1).swapaxes(0, 1)


def _joined(grams: Grams, wanted: int) -> Grams:
    """Into at most so many bands, of about equally many points."""
    ends = grams.counts.cumsum()
    numbers = ((ends - grams.counts / 2) * (wanted / ends[-1])).astype(np.intp)
    firsts = np.flatnonzero(np.concatenate([[True], numbers[1:] > numbers[:-1]]))
    return Grams(np.add.reduceat(grams.counts, firsts), np.add.reduceat(grams.matrices, firsts))


def _pull_too_hard(grams: Grams, whitening: Array) -> bool:
    """Than their noise explains, which in some bands may be more than the usual one. The squares
    of the pulls sum to a χ² (Satterthwaite, 1946)."""
    counts, matrices = grams
    pulls, shares = matrices[:, -1, :-1] @ whitening, matrices[:, :-1, :-1]
    noise = (shares - shares @ shares) * np.maximum(matrices[:, -1, -1] / counts, 1)[:, None, None]
    expected = np.einsum("bii", noise).sum()
    if not expected > 0:  # one band has all the weight
        return False
    freedom = expected * expected / np.vdot(noise, noise)
    return bool(chi2_deviate(np.vdot(pulls, pulls) / expected * freedom, freedom) > FINAL_ALARM)


def _jackknife(matrices: Array) -> Array:
    """The covariance of the steps that the fit would take without each band."""
    shares, axes = np.linalg.eigh(matrices[:, :-1, :-1])
    along = np.einsum("bi,bik->bk", matrices[:, -1, :-1], axes)
    moves = np.einsum("bik,bk->bi", axes, along / np.maximum(1 - shares, _LEAST_SPARE))
    return np.asarray(moves.T @ moves * (1 + _STUDENT / len(moves)) ** 2)


def widened(matrix: Array, grams: Grams, steps: Array, deviation: float) -> Array | None:
    """A covariance that allows for the bands, or None if `matrix` does. Its parameters are the
    `steps`, in which independent noise of this `deviation` gives the identity."""
    size = len(steps)
    few = max(_FEWEST, _A_PARAMETER * size)
    if len(grams.counts) < 2 * few or not deviation > _FINEST:
        return None
    units = np.zeros((size + 1, steps.shape[1] + 1))
    units[:-1, :-1], units[-1, -1] = steps, 1 / deviation
    counts, matrices = _joined(grams, _MOST)
    narrow = Grams(counts, units @ matrices @ units.T)
    wide = _joined(narrow, few)
    variances, axes = np.linalg.eigh(matrix)
    whitening = axes / np.sqrt(np.maximum(variances, 1))
    if any(_pull_too_hard(one, whitening) for one in (narrow, _joined(narrow, 2 * few), wide)):
        return wider(matrix, _jackknife(wide.matrices))
    return None


def noise_moves_borders(points: Array, feet: Array, count: float) -> bool:
    """Whether noise alone could make the bands pull, to judge by a sample and its feet.

    If the rows are sorted by a coordinate, noise along it takes points across the borders, and so
    leaves a band's residuals to one side: by noise / width deviations, where 1 / √count is chance.
    """
    widths = abs(np.diff(points[:: max(len(points) // _MOST, 1)], axis=0))
    noise, width = (points - feet).std(axis=0), widths.min(0, where=widths > 0, initial=np.inf)
    return bool((noise * math.sqrt(count / _MOST) > width)[sorted_axes(points)].any())
