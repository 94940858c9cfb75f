"""What shapes of revolution share: a circle about their axis, and how it moves.

The circle pivots on its point nearest the origin, and bends by a change of curvature there.
So a narrow patch stays put under any step, and converges as fast as a full ring (after Lukács,
Marshall and Martin, Faithful least-squares fitting of spheres, cylinders, cones and tori, 1998).
"""

import math
from typing import Any

from ..jit.compiler import inlined
from ..jit.memory import Floats, scratch, scratch_matrix
from ..jit.scalars import larger, smaller
from ..jit.vectors import (
    Vec,
    accumulate,
    cross,
    from_axes,
    head,
    into_axes,
    join,
    last,
    load,
    norm,
    outer,
    store,
    symmetric,
    unit,
    unit_axis,
)
from ..solvers.geometry import Routine
from ..solvers.linalg import least_squares
from ..solvers.state import Cloud, ResultBuffer
from ._directions import across, from_across, nudged

Ring = tuple[Vec, Vec, float]  # centre; axes (outward, tangent, axis); radius

_RING_NOISES = 2.2  # one noisy ring is about one deviation thick, and seldom over twice that
_RING_THINNESS = 0.03  # of the spread; thicker points fix an axis, however noisy they are
_RING_FREEDOM = 6  # of a circle in space


@inlined
def ring_of(center: Vec, axis: Vec, radius: float) -> Ring:
    outward = from_across(axis, unit(nudged(across(axis, -center))))
    return center, join(outward, cross(axis, outward), axis), radius


@inlined
def polar(p: Vec, ring: Ring) -> tuple[Vec, float, Vec]:
    """In the ring's axes: the point, its distance ρ from the axis, and the way away from it."""
    own = nudged(into_axes(ring[1], p - ring[0]))
    rho = norm(head(own))
    return own, rho, join(head(own) * (1 / rho), 0.0)


@inlined
def turning(own: Vec, normal: Vec, ring: Ring) -> Vec:
    """How a distance along `normal` changes as the shape turns about the pivot."""
    return cross(normal, own - join(ring[2], 0.0, 0.0))


@inlined
def bending(normal: Vec, outward_share: float, ring: Ring) -> float:
    """How it changes with the curvature, if a wider ring moves the surface out by that share."""
    return ring[2] * ring[2] * (outward_share - normal[0])


@inlined
def rotated(v: Vec, turn: Vec) -> Vec:
    """Cayley's rotation."""
    half = 0.5 * turn
    return v + cross(half, v + cross(half, v)) * (2 / (1 + half @ half))


@inlined
def moved(ring: Ring, shift: Vec, turn: Vec, bend: float) -> tuple[Vec, Vec, float]:
    """The centre, axis and radius after a step. The radius is negative if it bent over."""
    center, axes, radius = ring
    outward, axis = rotated(join(1.0, 0.0, 0.0), turn), rotated(join(0.0, 0.0, 1.0), turn)
    new_radius = radius / (1 + radius * bend)
    offset = join(radius, 0.0, 0.0) + shift - new_radius * outward
    return center + from_axes(axes, offset), unit(from_axes(axes, axis)), new_radius


def regression(row: Routine, width: int) -> Routine:
    """A function that solves row(p, state)·(x, 1) ≈ 0 over a sample, for x."""
    unknowns, triangle = width - 1, width * (width + 1) // 2

    @inlined
    def solve(sample: Cloud, state: Any) -> Vec:
        gram, x, sums = scratch_matrix(width, width), scratch(unknowns), unit_axis(-1, triangle)
        for i in range(sample.length):
            values = row(load(sample.points, 3 * i, 3), state)
            sums = accumulate(sums, outer(values * sample.weights[i], values))
        store(gram.data, 0, symmetric(sums))
        least_squares(gram, 0.0, x)
        return load(x, 0, unknowns)

    return solve


@inlined
def _flat_circle_row(p: Vec, axis: Vec) -> Vec:
    q = across(axis, p)
    return join(q, 1.0, q @ q)


@inlined
def _profile_row(p: Vec, axis: Vec) -> Vec:
    q, height = across(axis, p), axis @ p
    return join(q, 1.0, height, height * height, q @ q)


_flat_circle, _profile = regression(_flat_circle_row, 4), regression(_profile_row, 6)


@inlined
def circle_along(sample: Cloud, axis: Vec) -> tuple[Vec, float]:
    """Kåsa's circle of the points as seen along the axis: a point of its axis, and its radius."""
    x = _flat_circle(sample, axis)
    center = -0.5 * head(x)
    return from_across(axis, center), math.sqrt(center @ center - last(x))


@inlined
def mean_height(sample: Cloud, axis: Vec) -> float:
    height, weight = 0.0, 0.0
    for i in range(sample.length):
        height += sample.weights[i] * (load(sample.points, 3 * i, 3) @ axis)
        weight += sample.weights[i]
    return height / weight


@inlined
def axis_point(sample: Cloud, axis: Vec) -> Vec:
    """A point of the axis, if the squared radius is quadratic in the height."""
    x = _profile(sample, axis)
    return from_across(axis, join(-0.5 * x[0], -0.5 * x[1]))


@inlined
def meridian(p: Vec, line: tuple[Vec, Vec]) -> tuple[float, float]:
    """A point's distance from a line, and its height along it."""
    point, axis = line
    height = (p - point) @ axis
    return norm(p - point - height * axis), height


@inlined
def unweighted(points: Floats, count: int, ones: Floats) -> Cloud:
    for i in range(count):
        ones[i] = 1.0
    return Cloud(points, ones, ones, count, 0)


@inlined
def is_one_ring(axis: Vec, result: ResultBuffer) -> bool:
    """Whether the points lie, within their noise, in a plane that the axis crosses.

    Their thickness is 1/√(aᵀΣ⁻¹a), which a slight tilt of the axis does not change.
    """
    r, stats = result.factor, result.stats
    x = axis[0] / r[1, 1]
    y = (axis[1] - r[1, 2] * x) / r[2, 2]
    z = (axis[2] - r[1, 3] * x - r[2, 3] * y) / r[3, 3]
    thickness = 1 / math.sqrt((x * x + y * y + z * z) * stats.weight)
    noise = math.sqrt(
        stats.cost / stats.weight * stats.count / larger(stats.count - _RING_FREEDOM, 1.0)
    )
    return thickness < smaller(_RING_NOISES * noise, _RING_THINNESS * stats.spread)
