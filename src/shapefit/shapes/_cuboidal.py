"""The geometry of rectangles and boxes.

A step moves each side on its own, and turns the whole. So a side that has no points leaves just
its own parameter open. Least squares pushes such a side out as far as the points go, and `confine`
draws it in to where they end.
"""

import math

from ..jit.compiler import inlined
from ..jit.memory import Floats, clear, is_null, scratch
from ..jit.scalars import larger, smaller
from ..jit.vectors import (
    Vec,
    choose,
    from_axes,
    into_axes,
    join,
    largest,
    load,
    norm,
    store,
    unit_axis,
)
from ..solvers import status
from ..solvers.geometry import Geometry, Routine
from ..solvers.state import Cloud, Problem, ResultBuffer, has_weights, is_fixed
from ._directions import NUDGE

Pose = tuple[Vec, Vec, Vec]  # the centre, half of each size, and the axes

_EDGE = 4.0  # in rms; nearer to an edge, a point may as well belong to the other side
_SLACK = 1e-9  # in local units: a side this near the last point touches it
_THINNEST = 6.0  # in rms; the noise of a single side splits into two that are 2.7 apart
_LEAST_SPARE = 0.1  # of the residuals, in the estimate of the noise: there may be none
_FEW = 100  # with fewer points, those of a narrow side may all lie at its edges
FAINTEST = 0.05  # of the densest side: clutter is fainter, and a side at a grazing angle is not
_REACH = 1.5  # of a sample's width: how far a hypothesis runs on where it has seen no side


@inlined
def _positive(v: Vec) -> Vec:
    return 0.5 * (v + abs(v))


@inlined
def _foot(own: Vec, half: Vec, d: int) -> tuple[float, Vec]:
    """In own axes: the distance, and the unit vector along which it grows."""
    beyond = abs(own) - half
    outside, worst = _positive(beyond), largest(beyond)
    length, side = norm(outside), 0.0 * own
    for i in range(d - 1, -1, -1):
        side = choose(beyond[i] == worst, unit_axis(i, own), side)
    normal = choose(length > 0, outside * (1 / length), side)
    return length + smaller(worst, 0.0), normal * ((own + NUDGE) / abs(own + NUDGE))


@inlined
def bounds(sample: Cloud, axes: Vec, like: Vec, d: int) -> tuple[Vec, Vec, float]:
    """The centre and size of the sample's bounds in these axes, and their sum of squares."""
    low = high = into_axes(axes, load(sample.points, 0, like))
    for i in range(sample.length):
        own = into_axes(axes, load(sample.points, d * i, like))
        low, high = low - _positive(low - own), high + _positive(own - high)
    middle, half, cost = (low + high) / 2, (high - low) / 2, 0.0
    for i in range(sample.length):
        depth = largest(abs(into_axes(axes, load(sample.points, d * i, like)) - middle) - half)
        cost += sample.weights[i] * depth * depth
    return from_axes(axes, middle), 2 * half + _SLACK, cost


@inlined
def from_three_points(
    points: Floats, sides: Floats, axes: Vec, like: Vec, d: int
) -> tuple[Vec, Vec]:
    """The centre and size of a shape on which each of three points lies across the axis that
    `sides` numbers. The other sides lie well beyond the points."""
    mean, width = 0.0 * like, 0.0
    for i in range(3):
        mean = mean + into_axes(axes, load(points, d * i, like)) / 3
        width = larger(width, norm(load(points, d * i, like) - load(points, (i + 1) % 3 * d, like)))
    ends = scratch(2 * d)
    store(ends, 0, join(mean - _REACH * width, mean + _REACH * width))
    for i in range(3):
        axis = int(sides[i])
        height = into_axes(axes, load(points, d * i, like))[axis]
        ends[axis + d * (height > mean[axis])] = height
    low, high = load(ends, 0, like), load(ends, d, like)
    return from_axes(axes, (low + high) / 2), high - low


@inlined
def check_sides(result: ResultBuffer, out: Floats, d: int) -> int:
    """Refuse a shape whose points show one side, though it may wrap their noise with two."""
    stats, hidden = result.stats, 0
    for i in range(d):
        hidden += int(stats.hidden_sides) // 3**i % 3
    spare = larger(1 - (result.gram.rows - 1) / stats.count, _LEAST_SPARE)
    is_flat = out[2 * d - 1] < _THINNEST * math.sqrt(stats.cost / stats.weight / spare)
    if is_flat or (hidden >= 2 * d - 1 and stats.count > _FEW):
        out[0] = math.nan  # so that a search does not go on with it
        return status.SIMPLER_SHAPE
    return status.OK


@inlined
def _count_on_side(own: Vec, nearness: Vec, counts: Floats, d: int) -> None:
    """Count a point for the side that it is near, unless it is near several."""
    side, near = 0, 0
    for i in range(d):
        side, near = side + (nearness[i] > 0) * (i + d * (own[i] > 0)), near + (nearness[i] > 0)
    counts[side if near == 1 else 0] += near == 1


@inlined
def _count_hidden(counts: Floats, half: Vec, edge: float, d: int) -> int:
    """From each side's count of the points that are clear of its edges."""
    densest, hidden = 0.0, 0
    for k in range(2 * d):
        for j in range(d):
            counts[k] /= 1.0 if j == k % d else larger(half[j] - edge, edge)
        densest = larger(densest, counts[k])
    for k in range(2 * d):
        i, rank = k % d, 0
        for j in range(d):
            rank += half[j] > half[i] or (half[j] == half[i] and j < i)
        hidden += 3**rank * (counts[k] <= FAINTEST * densest)
    return hidden


def _confiner(d: int, pose_of: Routine) -> Routine:
    def confine(problem: Problem, fields: Floats, rms: float) -> int:
        (center, half, axes), cloud, given = pose_of(fields), problem.cloud, problem.fixed
        origin, inverse = load(problem.frame, 0, d), 1.0 / load(problem.frame, d, d)
        low, high, counts, edge = half, -half, scratch(2 * d), _EDGE * rms + _SLACK
        clear(counts, 2 * d)
        for i in range(cloud.length):
            if not has_weights(cloud) or cloud.weights[i] > 0:
                own = into_axes(axes, (load(cloud.points, d * i, d) - origin) * inverse - center)
                low, high = low - _positive(low - own), high + _positive(own - high)
                _count_on_side(own, abs(own) - half + edge, counts, d)
        from_low, from_high = _positive(low + half), _positive(half - high)
        size = 2 * half - from_low - from_high
        is_free = is_null(given) or not (is_fixed(given[0]) or is_fixed(given[d]))
        if is_free and largest(from_low + from_high) > _SLACK and largest(-size) < 0:
            store(fields, 0, join(center + from_axes(axes, (from_low - from_high) / 2), size))
        return _count_hidden(counts, half, edge, d)

    return confine


def cuboidal_geometry(
    d: int, read: Routine, turning: Routine, turned: Routine, **others: object
) -> Geometry:
    """The fields are the centre, the size, and an orientation, which `read(fields)` gives as axes.

    `turned(fields, angles)` is the orientation after a step, and `turning(normal, own)` a
    distance's derivative by those angles.
    """
    angles = d * (d - 1) // 2

    @inlined
    def pose(fields: Floats) -> Pose:
        return load(fields, 0, d), 0.5 * load(fields, d, d), read(fields)

    @inlined
    def measure(p: Vec, pose: Pose) -> tuple[float, Vec]:
        center, half, axes = pose
        distance, normal = _foot(into_axes(axes, p - center), half, d)
        return distance, from_axes(axes, normal)

    @inlined
    def row(p: Vec, pose: Pose, k: int) -> Vec:
        center, half, axes = pose
        own = into_axes(axes, p - center)
        distance, normal = _foot(own, half, d)
        return join(-_positive(-normal), -_positive(normal), turning(normal, own), distance)

    def retract(fields: Floats, delta: Floats, out: Floats) -> None:
        lower, upper = load(delta, 0, d), load(delta, d, d)
        size = load(fields, d, d) + lower + upper
        store(out, 2 * d, join(turned(fields, load(delta, 2 * d, angles))))
        center = load(fields, 0, d) + from_axes(read(out), (upper - lower) / 2)
        store(out, 0, join(center, size * (1.0 if largest(-size) < 0 else math.nan)))

    return Geometry(
        pose=pose,
        measure=measure,
        row=row,
        retract=retract,
        confine=_confiner(d, pose),
        sides=2 * d,
        sample_size=3,
        span=d,
        **others,  # type: ignore[arg-type]
    )
