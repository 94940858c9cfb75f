"""The geometry of ellipses and ellipsoids.

In its own axes the shape is Σ (u/a)² = 1. The point of it nearest to u is a²·u / (s + a² − b²),
where b is the shortest semi-axis and s the one positive root that puts it on the shape
(Eberly, Distance from a point to an ellipse, an ellipsoid, or a hyperellipsoid, 2013).

Steps change the coefficients of the equation, in which partial arcs converge quickly and a
round shape is not singular.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..jit.compiler import inlined
from ..jit.memory import Floats, Matrix, data_of, scratch_matrix
from ..jit.vectors import (
    Vec,
    choose,
    components,
    from_axes,
    head,
    into_axes,
    join,
    largest,
    last,
    load,
    norm,
    sqrt,
    store,
    unit_axis,
)
from ..solvers import status
from ..solvers.geometry import Geometry, Routine
from ..solvers.linalg import diagonalize
from ..solvers.quadrics import forms_of, invariant_constraint
from ..solvers.state import ResultBuffer

Pose = tuple[Vec, Vec, Vec, float, Vec]  # centre, semi-axes, axes, b, a² − b²

_OFF_AXIS = 1e-30  # of the shortest semi-axis: below any rounding, yet its square is no zero
_SHORTEST_STEP, _LONGEST_STEP = 0.5, 4.0  # times Newton's; far from the root, the bend misleads
_LONG = 20  # in local units; the ends of a shorter shape are near the points, which see them
_ROUNDINGS = 64  # by which a sum of the equation's terms may be off
_FAR = 100  # spreads of the points; a shape of a more ordinary size gets a note instead
_UNSEEN = 100  # the other fields absorb 95% of that difference, and the rest is under five errors
_DISTINCT = 4  # standard errors; noise alone splits equal axes by more in 0.03% of fits
_AXIS_ROUNDING = 1e-9  # of the longest, as exact points leave it


@inlined
def _own_coordinates(p: Vec, pose: Pose) -> Vec:
    """Just off the axes, where the root would vanish."""
    center, _, axes, shortest, _ = pose
    return into_axes(axes, p - center) + _OFF_AXIS * shortest


@inlined
def _root_step(p: Vec, pose: Pose, root: float) -> float:
    """Halley's method on 1/|a·u / (s + gaps)| = 1, from s = b², which is on the shape.

    The left side is concave and nearly straight (Moré and Sorensen, 1983). It bends near the tips
    of a thin shape, where Newton's method would take twice as many steps.
    """
    _, semi_axes, _, shortest, gaps = pose
    scaled = semi_axes * _own_coordinates(p, pose)
    root = choose(root > 0, root, shortest * shortest)
    inverse = 1.0 / (gaps + root)
    ratios = scaled * inverse
    rates = ratios * inverse
    square, slope, bend = ratios @ ratios, ratios @ rates, rates @ rates
    miss, newton = math.sqrt(square) - 1, slope * slope  # the divisor of Newton's step
    halley = newton - 1.5 * miss * (square * bend - newton)
    halley = choose(halley > newton / _LONGEST_STEP, halley, newton / _LONGEST_STEP)
    halley = choose(halley < newton / _SHORTEST_STEP, halley, newton / _SHORTEST_STEP)
    better, bound = root + miss * square * (slope / halley), largest(abs(scaled) - gaps)
    return choose(better > bound, better, bound)


@inlined
def _foot(p: Vec, pose: Pose) -> tuple[float, Vec, float]:
    """The distance; and in own axes the foot point over a², which is normal, and its length."""
    _, _, _, shortest, gaps = pose
    gradient = _own_coordinates(head(p), pose) / (gaps + last(p))
    length = norm(gradient)
    return (last(p) - shortest * shortest) * length, gradient, length


@inlined
def _measure(p: Vec, pose: Pose) -> tuple[float, Vec]:
    distance, gradient, length = _foot(p, pose)
    return distance, from_axes(pose[2], gradient * (1 / length))


@inlined
def principal_form(square: Matrix, linear: Vec, constant: float, turn: Matrix) -> tuple[Vec, Vec]:
    """Turn yᵀ·square·y + linear·y + constant = 0 to its axes: its centre there, and semi-axes."""
    diagonalize(square, turn)
    curvatures, turned = linear * 0.0, linear * 0.0
    for i in range(square.rows):
        curvatures = curvatures + square[i, i] * unit_axis(i, linear)
        turned = turned + (load(turn.data, i * square.rows, linear) @ linear) * unit_axis(i, linear)
    center = -0.5 * turned / curvatures
    return center, sqrt(-(constant + turned @ center / 2) / curvatures)


@inlined
def check_bounded(semi_axes: Vec, result: ResultBuffer) -> int:
    """Refuse a shape whose far end owes its curvature to rounding or to noise alone."""
    stats, longest, shortest = result.stats, largest(semi_axes), -largest(-semi_axes)
    is_rounding = longest > _LONG and (shortest / longest) ** 2 < _ROUNDINGS * stats.rounding
    # Near the points, it differs from an open shape by at most their spread² over its length.
    mean_error = math.sqrt(stats.cost / (stats.weight * stats.count))
    is_noise = _FAR * stats.spread < longest and stats.spread**2 < _UNSEEN * mean_error * longest
    is_free_optimum = stats.last_error > 0
    return status.AT_INFINITY if is_rounding or (is_noise and is_free_optimum) else status.OK


def near_equal_axes(semi_axes: Array, factors: Array) -> NDArray[np.bool_]:
    """By shape and pair of neighbouring semi-axes, whether the data cannot tell them apart."""
    errors = np.hypot.reduce(factors[:, :-1] - factors[:, 1:], axis=2, initial=0)
    gaps = semi_axes[:, :-1] - semi_axes[:, 1:]
    return np.asarray(gaps <= _DISTINCT * errors + _AXIS_ROUNDING * semi_axes[:, :1])


def ellipsoidal_geometry(
    d: int, quadratics: Routine, read: Routine, write: Routine, canonicalize: Routine
) -> Geometry:
    """`read(fields)` gives the centre, semi-axes and axes, and `write(..., out)` stores them."""
    forms = forms_of(quadratics, d)
    parts = np.ascontiguousarray(forms[d + 1 :, 1:, 1:])
    count, cells = len(parts), d * d
    # Steps keep the trace, which stands in for the equation's free scale.
    traces = tuple(float(np.trace(part)) for part in parts[:-1])

    @inlined
    def pose(fields: Floats) -> Pose:
        center, semi_axes, axes = read(fields)
        shortest = -largest(-semi_axes)
        return center, semi_axes, axes, shortest, (semi_axes - shortest) * (semi_axes + shortest)

    @inlined
    def row(p: Vec, pose: Pose, k: int) -> Vec:
        center, semi_axes, axes, shortest, _ = pose
        distance, gradient, length = _foot(p, pose)
        foot = semi_axes * semi_axes * gradient + into_axes(axes, center)
        terms = join(quadratics(*components(foot)))
        features = join(1.0, foot, head(terms) - join(traces) * last(terms))
        return join(features * (1 / (shortest * length)), distance)

    @inlined
    def quadratic_part(coefficients: Floats, used: int) -> Vec:
        total = unit_axis(-1, cells)
        for k in range(used):
            total = total + coefficients[d + 1 + k] * load(data_of(parts), k * cells, cells)
        return total

    def retract(fields: Floats, delta: Floats, out: Floats) -> None:
        center, semi_axes, axes, shortest, _ = pose(fields)
        square, turn = scratch_matrix(d, d), scratch_matrix(d, d)
        store(square.data, 0, quadratic_part(delta, count - 1))
        for i in range(d - 1):
            square[d - 1, d - 1] -= square[i, i]
        # The change is about the origin, and the equation about the centre.
        offset, change = into_axes(axes, center), load(delta, 1, d)
        bent = into_axes(load(square.data, 0, cells), offset)
        constant = delta[0] + (change + bent) @ offset - shortest / 2
        for i in range(d):
            square[i, i] += shortest / (2 * semi_axes[i] * semi_axes[i])
        shift, new_semi_axes = principal_form(square, change + 2.0 * bent, constant, turn)
        for i in range(d):
            store(turn.data, i * d, from_axes(axes, load(turn.data, i * d, d)))
        new_axes = load(turn.data, 0, cells)
        write(center + from_axes(new_axes, shift), new_semi_axes, new_axes, out)

    def from_coefficients(a: Floats, out: Floats) -> int:
        square, turn = scratch_matrix(d, d), scratch_matrix(d, d)
        store(square.data, 0, quadratic_part(a, count))
        center, semi_axes = principal_form(square, load(a, 1, d), a[0], turn)
        axes = load(turn.data, 0, cells)
        write(from_axes(axes, center), semi_axes, axes, out)
        is_real = semi_axes @ semi_axes < math.inf and largest(-semi_axes) < 0
        return status.OK if is_real else status.OTHER_KIND

    if d == 2:  # 4ac − b², which only ellipses satisfy
        constraints = (invariant_constraint(forms, 2, -2),) * 2
    else:  # Bookstein's; then Li and Griffiths' 4J − I², which only plump ellipsoids satisfy
        constraints = invariant_constraint(forms, 0, 1), invariant_constraint(forms, 1, -2)
    return Geometry(
        pose=pose,
        measure=_measure,
        root_step=_root_step,
        row=row,
        retract=retract,
        canonicalize=canonicalize,
        quadratics=quadratics,
        from_coefficients=from_coefficients,
        constraints=(constraints[0], constraints[1]),
        folds=True,
        sample_size=d + count,
        span=d,
    )
