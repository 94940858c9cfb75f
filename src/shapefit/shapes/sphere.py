"""The sphere."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..jit.compiler import inlined
from ..solvers import status
from ..solvers.geometry import Geometry
from ._fields import Length, Position
from ._quadric import Quadric
from ._round import round_geometry
from ._sizes import Round


@inlined
def sphere_terms(x: float, y: float, z: float) -> tuple[float]:
    return (x * x + y * y + z * z,)


class Sphere(Quadric, Round):
    """A sphere, with features (x² + y² + z², x, y, z, 1).

    >>> import shapefit as sf
    >>> ball = sf.fit(sf.Sphere, [(2, 0, 0), (0, 2, 0), (0, 0, 2), (-2, 0, 0)]).shape
    >>> round(ball.diameter, 9)
    4.0
    """

    name, dimension = "sphere", 3
    center = Position()
    radius = Length()

    _grows = "radius"
    _advice = {
        status.COPLANAR: "fit a plane, or a circle3d if they form a ring",
        status.NOT_UNIQUE: "one ring fixes only a circle3d; measure points off its plane",
        status.AT_INFINITY: "the points lie on a plane; fit that",
    }

    def __init__(self, center: ArrayLike, radius: float) -> None:
        self._assign(center, radius)

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        return round_geometry(3, sphere_terms)

    @property
    def area(self) -> float:
        """The area of the whole surface."""
        return math.pi * self.diameter * self.diameter

    @property
    def volume(self) -> float:
        """The volume inside."""
        return self.area * self.radius / 3

    def _equation(self) -> tuple[Array, Array, Array, float]:
        return self.center, np.eye(3), np.zeros(3), -self.radius * self.radius
