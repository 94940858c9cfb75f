"""The ellipse."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..jit.compiler import inlined
from ..jit.memory import Floats
from ..jit.vectors import Vec, join, load, store
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.state import ResultBuffer
from ._ellipsoidal import check_bounded, ellipsoidal_geometry, near_equal_axes
from ._fields import Angle, Lengths, Position
from ._quadric import Quadric
from ._sizes import Elliptic

_ANGLE_ROUNDING = 1e-14  # an angle this close below π is a zero that was rounded down


@inlined
def conic_terms(x: float, y: float) -> tuple[float, float, float]:
    return x * x, x * y, y * y


@inlined
def axes_at(angle: float) -> Vec:
    """By rows."""
    cosine, sine = math.cos(angle), math.sin(angle)
    return join(cosine, sine, -sine, cosine)


@inlined
def _read(fields: Floats) -> tuple[Vec, Vec, Vec]:
    return load(fields, 0, 2), load(fields, 2, 2), axes_at(fields[4])


@inlined
def _write(center: Vec, semi_axes: Vec, axes: Vec, out: Floats) -> None:
    angle = math.pi / 2 - math.atan2(axes[0], axes[1])  # it jumps far from [0, π)
    store(out, 0, join(center, semi_axes, angle))


@inlined
def major_first(first: float, second: float, angle: float) -> tuple[float, float, float]:
    if first < second:
        first, second, angle = second, first, angle + math.pi / 2
    angle -= math.pi * math.floor(angle / math.pi)
    return first, second, angle if 0 < angle < math.pi - _ANGLE_ROUNDING else 0.0


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    store(out, 0, join(load(fields, 0, 2), major_first(fields[2], fields[3], fields[4])))
    return check_bounded(load(fields, 2, 2), result)


class Ellipse(Quadric, Elliptic):
    """An ellipse, with features (x², xy, y², x, y, 1).

    The major semi-axis comes first, and `angle`, in [0, π), turns +x toward +y onto it.

    >>> import shapefit as sf
    >>> sf.Ellipse((0, 0), (3, 2), 0).distance([(4, 0), (0, 1.5)]).round(9).tolist()
    [1.0, -0.5]
    """

    name, dimension = "ellipse", 2
    center = Position()
    semi_axes = Lengths()
    angle = Angle()

    _outline_method = "direct"
    _advice = dict.fromkeys(
        status.UNBOUNDED,
        "a parabola, a hyperbola or two lines may fit better: fit a conic, cover more of the "
        'ellipse, or use method="direct"',
    ) | {status.COLLINEAR: "fit a line"}

    def __init__(self, center: ArrayLike, semi_axes: ArrayLike, angle: float) -> None:
        self._assign(center, semi_axes, angle)
        major, minor, angle = major_first(*self._values[2:])
        self._assign(center, (major, minor), angle)

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        return ellipsoidal_geometry(2, conic_terms, _read, _write, _canonicalize)

    def to_opencv(self) -> tuple[tuple[float, float], tuple[float, float], float]:
        """The box that `cv2.fitEllipse` gives: centre, full axes with the minor first, degrees."""
        x, y, major, minor, angle = self._values.tolist()
        return (x, y), (2 * minor, 2 * major), (math.degrees(angle) + 90) % 180

    @classmethod
    def from_opencv(cls, box: Any) -> Self:
        """The ellipse inside an OpenCV rotated rectangle."""
        is_object = hasattr(box, "angle")  # a cv2.RotatedRect, which does not unpack
        center, (width, height), degrees = (box.center, box.size, box.angle) if is_object else box
        return cls(center, (width / 2, height / 2), math.radians(degrees))

    def _equation(self) -> tuple[Array, Array, Array, float]:
        (major, minor), cosine, sine = self.semi_axes, math.cos(self.angle), math.sin(self.angle)
        along, across = np.array([cosine, sine]), np.array([-sine, cosine])
        square = minor / major * np.outer(along, along) + major / minor * np.outer(across, across)
        return self.center, square / 2, np.zeros(2), -major * minor / 2  # so that 4ac − b² = 1

    @staticmethod
    def _unfixed(values: Array, factors: Array) -> dict[str, ArrayLike]:
        is_round = near_equal_axes(values[:, 2:4], factors[:, 2:4])
        return {"angle": is_round * (math.pi / 2)} if is_round.any() else {}
