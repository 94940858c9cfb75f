"""The ellipsoid."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..jit.compiler import inlined
from ..jit.memory import Floats
from ..jit.vectors import Vec, join, load, store
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.state import ResultBuffer
from ._directions import store_descending
from ._ellipsoidal import check_bounded, ellipsoidal_geometry, near_equal_axes
from ._fields import Axes, Lengths, Position
from ._quadric import Quadric
from ._sizes import ellipsoid_area


@inlined
def _quadric_terms(x: float, y: float, z: float) -> tuple[float, ...]:
    return x * x, x * y, x * z, y * y, y * z, z * z


@inlined
def _read(fields: Floats) -> tuple[Vec, Vec, Vec]:
    return load(fields, 0, 3), load(fields, 3, 3), load(fields, 6, 9)


@inlined
def _write(center: Vec, semi_axes: Vec, axes: Vec, out: Floats) -> None:
    store(out, 0, join(center, semi_axes, axes))


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    store_descending(fields, out)
    return check_bounded(load(fields, 3, 3), result)


class Ellipsoid(Quadric):
    """An ellipsoid, with features (x², xy, xz, y², yz, z², x, y, z, 1).

    `semi_axes` descend, and `axes` holds their directions as rows. In a fit, the largest
    component of each of the first two is positive, and the third makes them right-handed.

    >>> import shapefit as sf
    >>> egg = sf.Ellipsoid((0, 0, 0), (3, 2, 1), [(1, 0, 0), (0, 1, 0), (0, 0, 1)])
    >>> egg.to_unit_sphere((3, 0, 0)).tolist()
    [1.0, 0.0, 0.0]
    """

    name, dimension = "ellipsoid", 3
    center = Position()
    semi_axes = Lengths()
    axes = Axes()

    _advice = dict.fromkeys(
        status.UNBOUNDED,
        "an open surface fits better: try a cylinder or a sphere, or cover more of the ellipsoid",
    ) | {
        status.COPLANAR: "fit a plane, or a circle3d if they form a ring",
        status.NOT_UNIQUE: "two rings lie on many ellipsoids: measure a third, or fit a sphere, "
        "a cylinder or a cone",
    }

    def __init__(self, center: ArrayLike, semi_axes: ArrayLike, axes: ArrayLike) -> None:
        self._assign(center, semi_axes, axes)
        order = np.argsort(-self.semi_axes, kind="stable")
        self._assign(center, self.semi_axes[order], self.axes[order])

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        return ellipsoidal_geometry(3, _quadric_terms, _read, _write, _canonicalize)

    @property
    def area(self) -> float:
        """The area of the whole surface."""
        return ellipsoid_area(*self.semi_axes.tolist())

    @property
    def volume(self) -> float:
        """The volume inside."""
        return float(4 / 3 * math.pi * math.prod(self.semi_axes.tolist()))

    def to_unit_sphere(self, points: ArrayLike) -> Array:
        """Map the ellipsoid onto the unit sphere without turning it, as to calibrate a compass."""
        table, is_single = self._rows(points)
        mapped: Array = (table - self.center) @ (self.axes.T / self.semi_axes @ self.axes)
        return mapped[0] if is_single else mapped

    def _equation(self) -> tuple[Array, Array, Array, float]:
        curvatures = (self.semi_axes[-1] / self.semi_axes) ** 2
        length = float(np.linalg.norm(curvatures))  # so that tr(A²) = 1
        square = self.axes.T * (curvatures / length) @ self.axes
        return self.center, square, np.zeros(3), -(self.semi_axes[-1] ** 2) / length

    @staticmethod
    def _unfixed(values: Array, factors: Array) -> dict[str, ArrayLike]:
        upper, lower = near_equal_axes(values[:, 3:6], factors[:, 3:6]).T
        is_round = upper | lower
        return {"axes": np.c_[upper, is_round, lower].repeat(3, axis=1)} if is_round.any() else {}
