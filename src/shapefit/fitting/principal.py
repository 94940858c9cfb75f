"""The verb `principal_axes`."""

import dataclasses
from types import SimpleNamespace

from numpy.typing import ArrayLike

from ..catalog import shape_class
from ..data.arrays import Array, as_points
from ..data.inputs import source_of
from ..errors import FitError
from ..fitters import fitter_for
from ..fitters.scatter import linear_scatter

_ANY_POINTS = SimpleNamespace(name="principal_axes", dimension=None, timed=False)
_MOST_COMPILED = 6  # beyond it, compiling for the dimension would not pay


@dataclasses.dataclass(frozen=True, eq=False)
class PrincipalAxes:
    """The thin SVD U·S·Vᵀ of the centred points: `axes` is Vᵀ, one axis a row."""

    center: Array
    axes: Array
    singular_values: Array

    def scores(self, points: ArrayLike) -> Array:
        """The points' coordinates along the axes; for the decomposed points, U·S."""
        table = as_points(points, len(self.center), _ANY_POINTS.name)
        scores: Array = (table - self.center) @ self.axes.T
        return scores


def principal_axes(points: ArrayLike, *, weights: ArrayLike | None = None) -> PrincipalAxes:
    """The centroid, and the axes of the points in order of falling spread.

    The first axis is the direction of the fitted line; in 3D the last is the plane's normal.

    >>> import shapefit as sf
    >>> sf.principal_axes([(0, 1), (3, 5), (6, 9)]).axes[0].round(9).tolist()
    [0.6, 0.8]
    """
    source = source_of(points, _ANY_POINTS, weights)
    if source.dimension > _MOST_COMPILED:
        scatter = linear_scatter(source)
    else:
        scatter = fitter_for(shape_class("line"), source.dimension).scatter_of(source)
    if scatter is None:
        raise FitError("too few points: principal_axes needs at least 1, but got 0")
    return PrincipalAxes(*scatter.principal_axes())
