"""The rectangle."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..jit.compiler import inlined
from ..jit.memory import Floats, scratch
from ..jit.vectors import Vec, join, load, store
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.state import Cloud, ResultBuffer
from ._cuboidal import bounds, check_sides, cuboidal_geometry, from_three_points
from ._fields import Angle, Lengths, Position
from ._shape import Shape
from .ellipse import axes_at, major_first

_DIRECTIONS = 48  # about 2° apart, as a quarter turn gives the same bounds
_FINALISTS = 6  # bounds hold the noise too, so they rank the guesses only roughly


@inlined
def _read(fields: Floats) -> Vec:
    return axes_at(fields[4])


@inlined
def _turning(normal: Vec, own: Vec) -> float:
    return normal[0] * own[1] - normal[1] * own[0]


@inlined
def _turned(fields: Floats, angles: Vec) -> float:
    return fields[4] + angles[0]


def _guess(sample: Cloud, direction: Floats, variant: int, out: Floats) -> None:
    angle = math.atan2(direction[1], direction[0])
    center, size, _ = bounds(sample, axes_at(angle), load(direction, 0, 2), 2)
    store(out, 0, join(center, major_first(size[0], size[1], angle)))


def _solve_minimal(points: Floats, normals: Floats, out: Floats) -> bool:
    """Two points lie on one side, and the third on a side next to it."""
    along, sides = load(points, 2, 2) - load(points, 0, 2), scratch(3)
    angle = math.atan2(along[1], along[0])
    store(sides, 0, join(1.0, 1.0, 0.0))
    center, size = from_three_points(points, sides, axes_at(angle), along, 2)
    store(out, 0, join(center, major_first(size[0], size[1], angle)))
    return along @ along > 0


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    store(out, 0, join(load(fields, 0, 2), major_first(fields[2], fields[3], fields[4])))
    return check_sides(result, out, 2)


class Rectangle(Shape):
    """The outline of a rectangle.

    `size` has the full lengths, the longer first, and `angle`, in [0, π), turns +x toward +y onto
    that. A fit puts a side that has no points where those of the other sides end.

    >>> import shapefit as sf
    >>> sf.Rectangle(center=(2, 1), size=(4, 2), angle=0).corners.tolist()
    [[0.0, 0.0], [4.0, 0.0], [4.0, 2.0], [0.0, 2.0]]
    """

    name, dimension = "rectangle", 2
    center = Position()
    size = Lengths()
    angle = Angle()

    _advice = dict.fromkeys(
        (status.COLLINEAR, status.SIMPLER_SHAPE),
        "they show one side: fit a line, or measure a second side",
    )

    def __init__(self, center: ArrayLike, size: ArrayLike, angle: float) -> None:
        self._assign(center, size, angle)
        longer, shorter, angle = major_first(*self._values[2:])
        self._assign(center, (longer, shorter), angle)

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        return cuboidal_geometry(
            2,
            _read,
            _turning,
            _turned,
            canonicalize=_canonicalize,
            guess=_guess,
            directions=_DIRECTIONS,
            finalists=_FINALISTS,
            solve_minimal=_solve_minimal,
        )

    @property
    def axes(self) -> Array:
        """The directions of the longer and the shorter sides, as rows."""
        cosine, sine = math.cos(self.angle), math.sin(self.angle)
        return np.array([(cosine, sine), (-sine, cosine)])

    @property
    def corners(self) -> Array:
        """The four corners, anticlockwise. A longer side joins the first two."""
        signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        return np.asarray(self.center + signs * self.size / 2 @ self.axes)

    @property
    def perimeter(self) -> float:
        """The length of all four sides."""
        return float(2 * self.size.sum())

    @property
    def area(self) -> float:
        """The area inside."""
        return float(self.size.prod())
