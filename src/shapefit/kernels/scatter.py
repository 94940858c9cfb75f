"""The first stage of every fit: a local frame, and the triangular factor of the scatter."""

import math

from . import status
from .compiler import compiled, inlined
from .frames import LENGTH, POSITION, power_of_two
from .linalg import factorize, triangulate
from .memory import (
    Floats,
    Matrix,
    after,
    as_matrix,
    bits_of,
    floats_at,
    integers_at,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from .scalars import larger
from .state import Cloud, Plan, Work, sum_over

_PROBES = 4


@inlined
def _present(cloud: Cloud, start: int, step: int) -> int:
    """The first point with weight from `start` on, or the end that the walk reaches."""
    i = start
    if bits_of(cloud.weights) != 0:
        while not cloud.weights[i] > 0 and 0 <= i + step < cloud.length:
            i += step
    return i


@compiled
def _guess_frame(plan: Plan, cloud: Cloud, held: Floats, work: Work) -> None:
    """A frame from a few points, which costs no pass and is nearly always good enough."""
    d, frame = plan.dimension, work.frame
    rows, scale = scratch_integers(_PROBES + 1), after(frame, d)
    rows[0], rows[_PROBES] = _present(cloud, 0, 1), _present(cloud, cloud.length - 1, -1)
    for k in range(1, _PROBES):
        rows[k] = _present(cloud, rows[0] + (rows[_PROBES] - rows[0]) * k // _PROBES, 1)
    frame[2 * d] = power_of_two(cloud.weights[rows[0]]) if bits_of(cloud.weights) != 0 else 1.0
    reach, farthest = 0.0, 0.0
    for axis in range(d):
        low = high = cloud.points[rows[0] * d + axis]
        work.travel[axis] = cloud.points[rows[_PROBES] * d + axis] - low
        for k in range(1, _PROBES + 1):
            value = cloud.points[rows[k] * d + axis]
            low, high = value if value < low else low, value if value > high else high
        frame[axis], scale[axis] = low + (high - low) / 2, power_of_two(high - low)
        if axis < plan.spatial:
            reach, farthest = larger(reach, high - low), larger(farthest, abs(low))
    if reach == 0:
        for i in range(plan.size):
            kind = integers_at(plan.kinds)[i]
            offset = frame[integers_at(plan.axes)[i]] if kind == POSITION else 0.0
            if (kind == POSITION or kind == LENGTH) and abs(held[i] - offset) > reach:
                reach = abs(held[i] - offset)
    for axis in range(plan.spatial):
        scale[axis] = power_of_two(reach if reach > 0 else farthest)


@inlined
def _improve_frame(plan: Plan, sums: Matrix, frame: Floats) -> bool:
    """Move the frame to the centroid and spread of the points, if it is far from them."""
    square, offset, inverse = 0.0, 0.0, 1 / sums[0, 0]
    for i in range(1, plan.spatial + 1):
        square += sums[i, i] * inverse
        offset += (sums[i, 0] * inverse) ** 2
    if square == 0 or (offset < 0.8 * square and 0.02 < square < 50):
        return False
    factor = power_of_two(math.sqrt(larger(square - offset, 1e-12 * square)))
    for axis in range(plan.spatial):
        frame[axis] += sums[axis + 1, 0] * inverse * frame[plan.dimension + axis]
        frame[plan.dimension + axis] *= factor
    return True


@inlined
def _lost_digits(plan: Plan, sums: Matrix, factor: Matrix) -> bool:
    weak = 0
    for i in range(sums.rows):
        if factor[i, i] < plan.lost_pivot * sums[i, i]:
            return True
        weak += factor[i, i] < plan.weak_pivot * sums[i, i]
    return weak > 1


@compiled
def summarize(plan: Plan, cloud: Cloud, held: Floats, work: Work) -> int:
    """Fill in the frame, the count and the factor R of the scatter.

    A Gram matrix squares the condition number. Where that loses digits, the features are
    summed again after the elimination found so far, which makes R as accurate as QR would
    (CholeskyQR2: Yamamoto, Nakatsukasa, Yanagisawa and Fukaya, 2015).
    """
    size = plan.features
    sums = as_matrix(scratch(size * size + 1), size, size)
    lower, update = scratch_matrix(size, size), scratch_matrix(size, size)
    work.summary.count = 0.0
    if cloud.length == 0:
        return status.TOO_FEW
    _guess_frame(plan, cloud, held, work)
    for attempt in range(4):
        sum_over(cloud, plan.scatter, work.frame, lower.data, sums.data)
        trace = 0.0
        for i in range(size):
            trace += sums[i, i]
        if not trace < math.inf:
            return status.NOT_FINITE
        work.summary.count = sums.data[size * size]
        if work.summary.count == 0:
            return status.TOO_FEW
        if attempt == 3 or not _improve_frame(plan, sums, work.frame):
            break

    factorize(sums, 0.0, lower)
    again = _lost_digits(plan, sums, lower)
    for _ in range(2):
        if not again:
            break
        sum_over(cloud, plan.rescatter, work.frame, lower.data, sums.data)
        if not sums[0, 0] < math.inf:
            return status.NOT_FINITE
        factorize(sums, 0.0, update)
        again = _lost_digits(plan, sums, update)
        for i in range(size):  # L becomes L times its update
            lower[i, i] = update[i, i]
            for j in range(i):
                cell = lower[i, j] + update[i, j]
                for k in range(j + 1, i):
                    cell += lower[i, k] * update[k, j]
                lower[i, j] = cell

    for i in range(size):
        root = math.sqrt(lower[i, i])
        for j in range(size):
            work.factor[i, j] = 0.0 if j < i else root if j == i else root * lower[j, i]
    return status.OK


@inlined
def describe(plan: Plan, precision: float, work: Work) -> None:
    """Fill in the weight, centroid, spread and rounding from the factor."""
    factor, summary, scale = work.factor, work.summary, after(work.frame, plan.dimension)
    inverse, square, farthest = 1 / factor[0, 0], 0.0, 0.0
    for axis in range(plan.dimension):
        work.anchor[axis] = factor[0, axis + 1] * inverse
        if axis < plan.spatial:
            farthest = larger(farthest, abs(work.frame[axis]))
            for i in range(1, axis + 2):
                square += factor[i, axis + 1] ** 2
        else:  # a time that the user's numbers can state exactly
            time = work.frame[axis] + work.anchor[axis] * scale[axis]
            work.anchor[axis] = (time - work.frame[axis]) / scale[axis]
    summary.weight, summary.spread = factor[0, 0] ** 2, math.sqrt(square) * inverse
    summary.rounding = precision * (farthest / scale[0] + summary.spread)
    summary.last_error = 0.0


@inlined
def check_span(plan: Plan, work: Work) -> int:
    """Refuse points that, within their rounding, span fewer dimensions than the shape needs."""
    d, summary = plan.dimension, work.summary
    centred, order = scratch_matrix(d, d), scratch_integers(d)
    if plan.span > 0 and summary.spread <= summary.rounding:
        return status.IDENTICAL
    if plan.span > 1:
        for i in range(d):
            for j in range(d):
                centred[i, j] = work.factor[i + 1, j + 1]
        triangulate(centred, order)
        for i in range(1, plan.span):
            if abs(centred[i, i]) <= summary.rounding * work.factor[0, 0]:
                return status.IDENTICAL + i
    return status.OK


@inlined
def covariance_of(work: Work, out: Matrix) -> None:
    """The covariance of the points, in as many leading columns as `out` has."""
    inverse = 1 / work.summary.weight
    for i in range(out.rows):
        for j in range(i + 1):
            cell = 0.0
            for k in range(1, j + 2):
                cell += work.factor[k, i + 1] * work.factor[k, j + 1]
            out[i, j] = out[j, i] = cell * inverse


@compiled
def stand_ins(plan: Plan, work: Work, room: Floats) -> tuple[Cloud, Floats]:
    """Local points with the moments of the real ones, and a frame that leaves them as they are.

    To a linear shape they are the same problem. `room` takes 2·d² + 4·d + 1 floats.
    """
    d, factor = plan.dimension, work.factor
    weights = after(room, 2 * d * d)
    frame = after(weights, 2 * d)
    for k in range(2 * d):
        weights[k] = work.summary.weight / (2 * d)
        reach = math.sqrt(d) * (1 if k < d else -1)
        for axis in range(d):
            cell = factor[0, axis + 1] + reach * factor[k % d + 1, axis + 1]
            room[k * d + axis] = cell / factor[0, 0]
    set_identity(frame, d)
    return Cloud(room, weights, floats_at(0), 2 * d, 0), frame


@inlined
def set_identity(frame: Floats, dimension: int) -> None:
    for i in range(2 * dimension + 1):
        frame[i] = 0.0 if i < dimension else 1.0
