"""The plane."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..jit.compiler import inlined
from ..jit.memory import Floats
from ..jit.vectors import Vec, cross, join, load, norm, store, unit
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.state import ResultBuffer
from ._directions import across, from_across, upright
from ._fields import Direction, Position
from ._quadric import Quadric

Pose = tuple[Vec, Vec]


@inlined
def _pose(fields: Floats) -> Pose:
    return load(fields, 0, 3), load(fields, 3, 3)


@inlined
def _measure(p: Vec, pose: Pose) -> tuple[float, Vec]:
    point, normal = pose
    return (p - point) @ normal, normal


@inlined
def _row(p: Vec, pose: Pose, k: int) -> Vec:
    point, normal = pose
    return join(-1.0, across(normal, p - point), (p - point) @ normal)


def _retract(fields: Floats, delta: Floats, out: Floats) -> None:
    point, normal = _pose(fields)
    tilted = unit(normal + from_across(normal, load(delta, 1, 2)))
    store(out, 0, join(point + delta[0] * normal, tilted))


def _from_coefficients(a: Floats, out: Floats) -> int:
    normal = load(a, 1, 3)
    store(out, 0, join(normal * (-a[0] / (normal @ normal)), unit(normal)))
    return status.OK


def _solve_minimal(points: Floats, normals: Floats, out: Floats) -> bool:
    point = load(points, 0, 3)
    normal = cross(load(points, 3, 3) - point, load(points, 6, 3) - point)
    store(out, 0, join(point, unit(normal)))
    return norm(normal) > 0


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    anchor = load(result.anchor, 0, 3)
    height, normal = _measure(anchor, _pose(fields))
    store(out, 0, join(anchor - height * normal, upright(normal, 3)))
    return status.OK


class Plane(Quadric):
    """A plane, with features (x, y, z, 1). Distances are positive where `normal` points.

    A fit's `point` is the centroid, and the largest component of its `normal` is positive.

    >>> import shapefit as sf
    >>> sf.Plane((0, 0, 1), (0, 0, 1)).distance([(5, 5, 3), (0, 0, 0)]).tolist()
    [2.0, -1.0]
    """

    name, dimension = "plane", 3
    point = Position(slides=2)
    normal = Direction()

    _methods = ("geometric", "direct")
    _advice = {status.COLLINEAR: "fit a line"}

    def __init__(self, point: ArrayLike, normal: ArrayLike) -> None:
        self._assign(point, normal)

    def _offset_fields(self, distance: float) -> dict[str, Any]:
        return {"point": self.point + distance * self.normal}

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        unit_normal = np.diag([0.0, 1.0, 1.0, 1.0])
        return Geometry(
            pose=_pose,
            measure=_measure,
            row=_row,
            retract=_retract,
            canonicalize=_canonicalize,
            from_coefficients=_from_coefficients,
            constraints=(unit_normal, unit_normal),
            linear=True,
            solve_minimal=_solve_minimal,
            sample_size=3,
            span=2,
        )

    def _equation(self) -> tuple[Array, Array, Array, float]:
        return self.point, np.zeros((3, 3)), self.normal, 0.0
