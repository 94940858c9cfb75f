"""The circle."""

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..jit.compiler import inlined
from ..solvers import status
from ..solvers.geometry import Geometry
from ._fields import Length, Position
from ._quadric import Quadric
from ._round import round_geometry
from ._sizes import Circular


@inlined
def _circle_terms(x: float, y: float) -> tuple[float]:
    return (x * x + y * y,)


class Circle(Quadric, Circular):
    """A circle in the plane, with features (x² + y², x, y, 1).

    >>> import shapefit as sf
    >>> sf.Circle((0, 0), 5).distance([(6, 8), (0, 1)]).tolist()
    [5.0, -4.0]
    """

    name, dimension = "circle", 2
    center = Position()
    radius = Length()

    _grows = "radius"
    _advice = {
        status.COLLINEAR: "fit a line",
        status.AT_INFINITY: "the points lie on a line; fit that",
    }

    def __init__(self, center: ArrayLike, radius: float) -> None:
        self._assign(center, radius)

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        return round_geometry(2, _circle_terms)

    def _equation(self) -> tuple[Array, Array, Array, float]:
        return self.center, np.eye(2), np.zeros(2), -self.radius * self.radius
