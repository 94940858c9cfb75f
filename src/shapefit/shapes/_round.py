"""The geometry of circles and spheres.

Steps change the equation A·|y|² + b·y + c = 0 about a point of the shape, so a nearly flat
arc converges as fast as a full circle, and can pass through flat to bend the other way
(after Chernov and Lesort, Least squares fitting of circles, 2005).
"""

import math

import numpy as np

from ..jit.compiler import inlined
from ..jit.memory import Floats, copy
from ..jit.vectors import Vec, join, load, norm, store, unit
from ..solvers import status
from ..solvers.geometry import Geometry, Routine
from ..solvers.quadrics import forms_of, invariant_constraint
from ..solvers.state import ResultBuffer
from ._directions import across, from_across, nudged

Pose = tuple[Vec, float, Vec]


@inlined
def _measure(p: Vec, pose: Pose) -> tuple[float, Vec]:
    center, radius, _ = pose
    offset = nudged(p - center)
    length = norm(offset)
    return length - radius, offset * (1 / length)


@inlined
def _row(p: Vec, pose: Pose, k: int) -> Vec:
    _, radius, outward = pose
    distance, normal = _measure(p, pose)
    foot = radius * (normal - outward)
    return join(1.0, across(outward, foot), foot @ foot / 2, distance)


@inlined
def from_equation(square: float, linear: Vec, constant: float) -> tuple[Vec, float]:
    """The centre and radius of square·|y|² + linear·y + constant = 0."""
    radius = math.sqrt(linear @ linear - 4 * square * constant) / abs(2 * square)
    return linear * (-0.5 / square), radius


def round_geometry(d: int, quadratics: Routine) -> Geometry:
    tangents = d - 1

    @inlined
    def pose(fields: Floats) -> Pose:
        center = load(fields, 0, d)
        return center, fields[d], unit(nudged(-center))

    def retract(fields: Floats, delta: Floats, out: Floats) -> None:
        center, radius, outward = pose(fields)
        linear = outward + from_across(outward, load(delta, 1, tangents))
        offset, new_radius = from_equation((1 / radius + delta[d]) / 2, linear, delta[0])
        store(out, 0, join(center + radius * outward + offset, new_radius))

    def from_coefficients(a: Floats, out: Floats) -> int:
        center, radius = from_equation(a[d + 1], load(a, 1, d), a[0])
        store(out, 0, join(center, radius))
        if radius == math.inf:
            return status.AT_INFINITY
        return status.OK if radius > 0 else status.OTHER_KIND

    def canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
        copy(fields, out, d + 1)
        return status.OK

    pratt = np.diag([0.0, *[1.0] * d, 0.0])  # |b|² − 4Ac
    pratt[0, -1] = pratt[-1, 0] = -2
    kasa = invariant_constraint(forms_of(quadratics, d), 1, 0)
    return Geometry(
        pose=pose,
        measure=_measure,
        row=_row,
        retract=retract,
        canonicalize=canonicalize,
        quadratics=quadratics,
        from_coefficients=from_coefficients,
        constraints=(pratt, kasa),
        sample_size=d + 1,
        span=d,
    )
