"""The ellipse whose axes lie along x and y."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..jit.compiler import inlined
from ..jit.memory import Floats, copy
from ..jit.vectors import Vec, join, load, store
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.state import ResultBuffer
from ._ellipsoidal import check_bounded, ellipsoidal_geometry
from ._fields import Lengths, Position
from ._quadric import Quadric
from ._sizes import Elliptic
from .ellipse import Ellipse

_ANGLE_ROUNDING = 1e-14  # of a quarter turn that was computed from sines and cosines


@inlined
def _aligned_terms(x: float, y: float) -> tuple[float, float]:
    return x * x, y * y


@inlined
def _read(fields: Floats) -> tuple[Vec, Vec, Vec]:
    return load(fields, 0, 2), load(fields, 2, 2), join(1.0, 0.0, 0.0, 1.0)


@inlined
def _write(center: Vec, semi_axes: Vec, axes: Vec, out: Floats) -> None:
    store(out, 0, join(center, semi_axes))


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    copy(fields, out, 4)
    return check_bounded(load(fields, 2, 2), result)


class AlignedEllipse(Quadric, Elliptic):
    """An ellipse with `semi_axes` along x, then y, and features (x², y², x, y, 1).

    >>> import shapefit as sf
    >>> sf.fit(sf.AlignedEllipse, [(2, 0), (0, 3), (-2, 0), (0, -3)]).shape.semi_axes.round(9)
    array([2., 3.])
    """

    name, dimension = "aligned-ellipse", 2
    center = Position()
    semi_axes = Lengths()

    _outline_method = "direct"
    _advice = dict.fromkeys(
        status.UNBOUNDED,
        "a tilted ellipse or another conic may fit better",
    ) | {status.COLLINEAR: "fit a line"}

    def __init__(self, center: ArrayLike, semi_axes: ArrayLike) -> None:
        self._assign(center, semi_axes)

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        return ellipsoidal_geometry(2, _aligned_terms, _read, _write, _canonicalize)

    def transformed(self, matrix: ArrayLike) -> Any:
        """The shape moved by a homogeneous matrix: an `Ellipse`, if its axes leave x and y."""
        moved = Ellipse(self.center, self.semi_axes, 0).transformed(matrix)
        quarters = moved.angle / (np.pi / 2)
        if abs(quarters - round(quarters)) > _ANGLE_ROUNDING:
            return moved
        return AlignedEllipse(moved.center, np.roll(moved.semi_axes, round(quarters)))

    def _equation(self) -> tuple[Array, Array, Array, float]:
        a, b = self.semi_axes
        return self.center, np.diag([b / a, a / b]) / 2, np.zeros(2), -a * b / 2  # 4ac = 1
