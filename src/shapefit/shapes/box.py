"""The box."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..jit.compiler import inlined
from ..jit.memory import Floats, scratch
from ..jit.vectors import Vec, cross, from_axes, into_axes, join, largest, load, store, unit
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.state import Cloud, ResultBuffer
from ._cuboidal import bounds, check_sides, cuboidal_geometry, from_three_points
from ._directions import from_across, store_descending
from ._fields import Axes, Lengths, Position
from ._ring import rotated
from ._shape import Shape

_DIRECTIONS = 60  # about 18° apart, and one need only lie near any of the three axes
_FINALISTS = 8  # bounds hold the noise too, so they rank the guesses only roughly
_TURNS = 12  # that a guess tries about its direction, so the best is within 4°
_ACROSS, _ALONG = 0.5, 0.85  # cosines: two normals are of different faces; one is of this face


@inlined
def _read(fields: Floats) -> Vec:
    return load(fields, 6, 9)


@inlined
def _axes_from(first: Vec, toward: Vec) -> Vec:
    third = unit(cross(first, toward))
    return join(unit(first), cross(third, unit(first)), third)


@inlined
def _turning(normal: Vec, own: Vec) -> Vec:
    return cross(normal, own)


@inlined
def _turned(fields: Floats, angles: Vec) -> Vec:
    axes = _read(fields)
    first = from_axes(axes, rotated(join(1.0, 0.0, 0.0), angles))
    second = from_axes(axes, rotated(join(0.0, 1.0, 0.0), angles))
    return join(first, second, from_axes(axes, rotated(join(0.0, 0.0, 1.0), angles)))


def _guess(sample: Cloud, direction: Floats, variant: int, out: Floats) -> None:
    """Of the sample's bounds with a face across this direction, those that it lies nearest to."""
    normal, best, lowest = load(direction, 0, 3), scratch(15), math.inf
    for k in range(_TURNS):
        angle = k * (math.pi / 2 / _TURNS)
        axes = _axes_from(normal, from_across(normal, join(math.cos(angle), math.sin(angle))))
        center, size, cost = bounds(sample, axes, normal, 3)
        if k == 0 or cost < lowest:
            lowest = cost
            store(best, 0, join(center, size, axes))
    store_descending(best, out)


def _solve_minimal(points: Floats, normals: Floats, out: Floats) -> bool:
    """Two of the three points lie on faces that meet. Their normals give the axes."""
    first, second, third = load(normals, 0, 3), load(normals, 3, 3), load(normals, 6, 3)
    other = second if abs(first @ second) < abs(first @ third) else third
    axes, sides, found = _axes_from(first, other), scratch(3), scratch(15)
    is_square = abs(first @ other) < _ACROSS
    for i in range(3):
        cosines = abs(into_axes(axes, load(normals, 3 * i, 3)))
        sides[i] = (cosines[1] > _ALONG) + 2.0 * (cosines[2] > _ALONG)
        is_square &= largest(cosines) > _ALONG
    center, size = from_three_points(points, sides, axes, first, 3)
    store(found, 0, join(center, size, axes))
    store_descending(found, out)
    return is_square


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    store_descending(fields, out)
    return check_sides(result, out, 3)


class Box(Shape):
    """The surface of a box.

    `size` has the full lengths, descending, and `axes` their directions as rows. In a fit, the
    largest component of each of the first two is positive, and the third makes them right-handed.
    A fit puts a face that has no points where those of the other faces end.

    >>> import shapefit as sf
    >>> crate = sf.Box(center=(0, 0, 0), size=(1, 3, 2), axes=[(1, 0, 0), (0, 1, 0), (0, 0, 1)])
    >>> crate.size.tolist(), crate.volume
    ([3.0, 2.0, 1.0], 6.0)
    """

    name, dimension = "box", 3
    center = Position()
    size = Lengths()
    axes = Axes()

    _advice = dict.fromkeys(
        (status.COPLANAR, status.SIMPLER_SHAPE),
        "they show one face: fit a plane, or measure a second face",
    ) | {status.COLLINEAR: "fit a line", status.NOT_UNIQUE: "measure two faces that meet"}

    def __init__(self, center: ArrayLike, size: ArrayLike, axes: ArrayLike) -> None:
        self._assign(center, size, axes)
        order = np.argsort(-self.size, kind="stable")
        self._assign(center, self.size[order], self.axes[order])

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        return cuboidal_geometry(
            3,
            _read,
            _turning,
            _turned,
            canonicalize=_canonicalize,
            guess=_guess,
            directions=_DIRECTIONS,
            finalists=_FINALISTS,
            solve_minimal=_solve_minimal,
            needs_normals=True,
        )

    @property
    def corners(self) -> Array:
        """The eight corners. Bit k of a corner's number is set at the far end of `axes[k]`."""
        signs = (np.arange(8)[:, None] >> np.arange(3) & 1) - 0.5
        return np.asarray(self.center + signs * self.size @ self.axes)

    @property
    def area(self) -> float:
        """The area of all six faces."""
        return float(2 * self.size @ np.roll(self.size, 1))

    @property
    def volume(self) -> float:
        """The volume inside."""
        return float(self.size.prod())
