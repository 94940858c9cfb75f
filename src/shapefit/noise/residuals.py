"""The residuals of a sample, and the places on the shape by which they are neighbours."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..golden import GOLDEN
from ..jit.compiler import inlined
from ..jit.memory import Matrix
from .sample import run_in

# Places count as this many deviations of the noise wide. At a finer scale the noise itself decides
# which points are neighbours, as on a grid or among repeated readings.
BLUR = 7.0
_SHARP = 1e9  # times that blur; no series has more points
_STRETCHED = 10  # rms distances; noise alone spreads a run over about five
_GAPLESS = 0.9  # of a sorted coordinate's range; the runs of single rows span all but a step each
_COMPACT = 0.05  # of the places' variance; the two sides of a ring share an x, but have far more


class Residuals(NamedTuple):
    """A row of the `table` is a point's place on the shape, in `dimension` numbers, and then for
    each component of its residual the derivatives and the value, in `width` numbers."""

    table: Matrix
    dimension: int
    components: int
    width: int
    fitted: float  # the degrees of freedom that the fit takes from each component


@inlined
def column_of(residuals: Residuals, component: int) -> int:
    """That of its value."""
    return residuals.dimension + (component + 1) * residuals.width - 1


def gather_replicates(points: Array, places: Array) -> bool:
    """Give one place to repeated readings, which differ only in the last column. True if any.

    Their noise moves their feet along a sloping shape, which would sort them by their residuals.
    """
    settings = np.zeros(len(points))  # one number stands for each
    for axis, column in enumerate(points.T[:-1]):
        settings += column * GOLDEN**axis
    if 2 * np.count_nonzero(np.diff(np.sort(settings))) >= len(points):
        return False
    site = np.unique(settings, return_inverse=True)[1]
    sums = np.array([np.bincount(site, column) for column in places.T])
    means = (sums / np.bincount(site)).T[site]
    if np.square(places - means).mean(axis=0).sum() > _COMPACT * places.var(axis=0).sum():
        return False
    places[:] = means
    return True


def place_by_inputs(places: Array, outputs: int, deviation: float) -> None:
    """Make a regression's points neighbours by their inputs alone, or a steep flank would part
    adjacent readings. The inputs share no unit and are exact, so each is scaled to one length, far
    longer than the blur."""
    places[:, -outputs:] = 0
    places -= places.min(axis=0)
    extents = places.max(axis=0)
    places *= _SHARP * BLUR * deviation / np.where(extents > 0, extents, 1)


def sorted_axes(points: Array) -> list[bool]:
    """For each coordinate, whether the rows are sorted by it."""
    return [bool((axis >= 0).all() or (axis <= 0).all()) for axis in np.diff(points, axis=0).T]


def rows_to_trust(points: Array, residuals: Array, rms: float) -> NDArray[np.intp] | slice:
    """Of a sample: those that tell of form error, in an order that shows no false scan lines.

    If the rows are sorted by a coordinate, then where the shape faces that way a run is a slice
    thinner than the noise, which stretches far along the shape and lies to one side of it.
    """
    rows, run, is_sorted = slice(None), run_in(len(points)), sorted_axes(points)
    if run == 1 or not any(is_sorted):
        return rows
    whole = len(points) // run * run
    extents = np.ptp(points[:whole].reshape(-1, run, points.shape[1]), axis=1)
    advances = extents[:, is_sorted].min(axis=1)
    is_slice = (advances > 0) & (advances < rms) & (extents.max(axis=1) > _STRETCHED * rms)
    if advances.sum() > _GAPLESS * np.ptp(points, axis=0)[is_sorted].min():  # the sides even out
        return np.random.default_rng(0).permutation(len(points)) if is_slice.any() else rows
    means = residuals[:whole].reshape(len(extents), run, -1).mean(axis=1)
    return slice(None, None, run) if (abs(means[is_slice]) > residuals.std()).any() else rows
