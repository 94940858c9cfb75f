"""The first stage of every fit: a local frame, and the triangular factor of the scatter."""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import (
    Floats,
    Matrix,
    after,
    as_matrix,
    no_floats,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ..jit.scalars import larger
from . import status
from .frames import LENGTH, POSITION, power_of_two
from .linalg import factorize, triangulate
from .state import Cloud, FunctionTable, ResultBuffer, has_weights, sum_over

_PROBES = 4  # intervals between the points that guess a frame; more would seldom save a pass
_MOST_FRAMES = 4  # each mends twelve orders of magnitude, so more mean that nothing will
_MOST_RESCATTERS = 2  # each regains half of the lost digits

# A frame will do if the centroid's square is under this share of the points' mean square,
_OFF_CENTRE = 0.8  # that is, if it lies within two spreads,
_NARROWEST, _WIDEST = 0.02, 50  # and that mean square is within a factor of 50 of one
_CANCELLED = 1e-12  # a variance below this share of the mean square is rounding


@inlined
def _present(cloud: Cloud, start: int, step: int) -> int:
    """The first point with weight from `start` on, or the end that the walk reaches."""
    i = start
    if has_weights(cloud):
        while not cloud.weights[i] > 0 and 0 <= i + step < cloud.length:
            i += step
    return i


@compiled
def _guess_frame(model: FunctionTable, cloud: Cloud, fixed: Floats, result: ResultBuffer) -> None:
    """A frame from a few points, which costs no pass and is nearly always good enough."""
    d, frame = model.dimension, result.frame
    rows, scale = scratch_integers(_PROBES + 1), after(frame, d)
    rows[0], rows[_PROBES] = _present(cloud, 0, 1), _present(cloud, cloud.length - 1, -1)
    for k in range(1, _PROBES):
        rows[k] = _present(cloud, rows[0] + (rows[_PROBES] - rows[0]) * k // _PROBES, 1)
    frame[2 * d] = power_of_two(cloud.weights[rows[0]]) if has_weights(cloud) else 1.0
    width, farthest = 0.0, 0.0
    for axis in range(d):
        low = high = cloud.points[rows[0] * d + axis]
        result.travel[axis] = cloud.points[rows[_PROBES] * d + axis] - low
        for k in range(1, _PROBES + 1):
            value = cloud.points[rows[k] * d + axis]
            low, high = value if value < low else low, value if value > high else high
        frame[axis], scale[axis] = low + (high - low) / 2, power_of_two(high - low)
        if axis < model.spatial:
            width, farthest = larger(width, high - low), larger(farthest, abs(low))
    if width == 0:
        for i in range(model.size):
            kind = model.kinds[i]
            offset = frame[model.axes[i]] if kind == POSITION else 0.0
            if (kind == POSITION or kind == LENGTH) and abs(fixed[i] - offset) > width:
                width = abs(fixed[i] - offset)
    for axis in range(model.spatial):
        scale[axis] = power_of_two(width if width > 0 else farthest)


@inlined
def _improve_frame(model: FunctionTable, sums: Matrix, frame: Floats) -> bool:
    """Move the frame to the centroid and spread of the points, if it is far from them."""
    square, offset, inverse = 0.0, 0.0, 1 / sums[0, 0]
    for i in range(1, model.spatial + 1):
        square += sums[i, i] * inverse
        offset += (sums[i, 0] * inverse) ** 2
    if square == 0 or (offset < _OFF_CENTRE * square and _NARROWEST < square < _WIDEST):
        return False
    factor = power_of_two(math.sqrt(larger(square - offset, _CANCELLED * square)))
    for axis in range(model.spatial):
        frame[axis] += sums[axis + 1, 0] * inverse * frame[model.dimension + axis]
        frame[model.dimension + axis] *= factor
    return True


@inlined
def _lost_digits(model: FunctionTable, sums: Matrix, factor: Matrix) -> bool:
    weak = 0
    for i in range(sums.rows):
        if factor[i, i] < model.lost_pivot * sums[i, i]:
            return True
        weak += factor[i, i] < model.weak_pivot * sums[i, i]
    return weak > 1


@inlined
def _compose(lower: Matrix, update: Matrix) -> None:
    """L becomes L times its update, and D the update's."""
    for i in range(lower.rows):
        lower[i, i] = update[i, i]
        for j in range(i):
            cell = lower[i, j] + update[i, j]
            for k in range(j + 1, i):
                cell += lower[i, k] * update[k, j]
            lower[i, j] = cell


@compiled
def factor_scatter(model: FunctionTable, cloud: Cloud, fixed: Floats, result: ResultBuffer) -> int:
    """Fill in the frame, the count and the factor R of the scatter."""
    size = model.features
    sums = as_matrix(scratch(size * size + 1), size, size)
    result.stats.count = 0.0
    if cloud.length == 0:
        return status.TOO_FEW
    _guess_frame(model, cloud, fixed, result)
    for attempt in range(1, _MOST_FRAMES + 1):
        sum_over(cloud, model.scatter, result.frame, result.factor.data, sums.data)
        trace = 0.0
        for i in range(size):
            trace += sums[i, i]
        if not trace < math.inf:
            return status.NOT_FINITE
        result.stats.count = sums.data[size * size]
        if result.stats.count == 0:
            return status.TOO_FEW
        if attempt == _MOST_FRAMES or not _improve_frame(model, sums, result.frame):
            break
    return factor_sums(model, cloud, sums, result)


@inlined
def factor_sums(model: FunctionTable, cloud: Cloud, sums: Matrix, result: ResultBuffer) -> int:
    """Fill in the factor R from the sums of a scatter pass, which are overwritten.

    A Gram matrix squares the condition number. Where that loses digits, the features are
    summed again after the elimination found so far, which makes R as accurate as QR would
    (CholeskyQR2: Yamamoto, Nakatsukasa, Yanagisawa and Fukaya, 2015).
    """
    size = model.features
    lower, update = scratch_matrix(size, size), scratch_matrix(size, size)
    factorize(sums, 0.0, lower)
    again = _lost_digits(model, sums, lower)
    for _ in range(_MOST_RESCATTERS):
        if not again:
            break
        sum_over(cloud, model.rescatter, result.frame, lower.data, sums.data)
        if not sums[0, 0] < math.inf:
            return status.NOT_FINITE
        factorize(sums, 0.0, update)
        again = _lost_digits(model, sums, update)
        _compose(lower, update)

    for i in range(size):
        root = math.sqrt(lower[i, i])
        for j in range(size):
            result.factor[i, j] = 0.0 if j < i else root if j == i else root * lower[j, i]
    return status.OK


@inlined
def describe(model: FunctionTable, precision: float, result: ResultBuffer) -> None:
    """Fill in the weight, centroid, spread and rounding from the factor."""
    factor, stats, scale = result.factor, result.stats, after(result.frame, model.dimension)
    inverse, square, farthest = 1 / factor[0, 0], 0.0, 0.0
    for axis in range(model.dimension):
        result.anchor[axis] = factor[0, axis + 1] * inverse
        if axis < model.spatial:
            farthest = larger(farthest, abs(result.frame[axis]))
            for i in range(1, axis + 2):
                square += factor[i, axis + 1] ** 2
        else:  # a time that the user's numbers can state exactly
            time = result.frame[axis] + result.anchor[axis] * scale[axis]
            result.anchor[axis] = (time - result.frame[axis]) / scale[axis]
    stats.weight, stats.spread = factor[0, 0] ** 2, math.sqrt(square) * inverse
    stats.rounding = precision * (farthest / scale[0] + stats.spread)
    stats.last_error = 0.0


@inlined
def check_span(model: FunctionTable, result: ResultBuffer) -> int:
    """Refuse points that, within their rounding, span fewer dimensions than the shape needs."""
    d, stats = model.dimension, result.stats
    centred, order = scratch_matrix(d, d), scratch_integers(d)
    if model.span > 0 and stats.spread <= stats.rounding:
        return status.IDENTICAL
    if model.span > 1:
        for i in range(d):
            for j in range(d):
                centred[i, j] = result.factor[i + 1, j + 1]
        triangulate(centred, order)
        for i in range(1, model.span):
            if abs(centred[i, i]) <= stats.rounding * result.factor[0, 0]:
                return status.IDENTICAL + i
    return status.OK


@inlined
def covariance_of(result: ResultBuffer, out: Matrix) -> None:
    """The covariance of the points, in as many leading columns as `out` has."""
    inverse = 1 / result.stats.weight
    for i in range(out.rows):
        for j in range(i + 1):
            cell = 0.0
            for k in range(1, j + 2):
                cell += result.factor[k, i + 1] * result.factor[k, j + 1]
            out[i, j] = out[j, i] = cell * inverse


@compiled
def sigma_points(model: FunctionTable, result: ResultBuffer, room: Floats) -> tuple[Cloud, Floats]:
    """Local points with the moments of the real ones, and a frame that leaves them as they are.

    To a linear shape they are the same problem (Julier and Uhlmann's sigma points, 1997).
    `room` takes `sigma_points_size` floats.
    """
    d, factor = model.dimension, result.factor
    weights = after(room, 2 * d * d)
    frame = after(weights, 2 * d)
    for k in range(2 * d):
        weights[k] = result.stats.weight / (2 * d)
        deviations = math.sqrt(d) * (1 if k < d else -1)
        for axis in range(d):
            cell = factor[0, axis + 1] + deviations * factor[k % d + 1, axis + 1]
            room[k * d + axis] = cell / factor[0, 0]
    set_identity(frame, d)
    return Cloud(room, weights, no_floats(), 2 * d, 0), frame


@inlined
def sigma_points_size(dimension: int) -> int:
    """The floats that `sigma_points` needs: 2·d points, their weights, and a frame."""
    return 2 * dimension * dimension + 4 * dimension + 1


@inlined
def set_identity(frame: Floats, dimension: int) -> None:
    for i in range(2 * dimension + 1):
        frame[i] = 0.0 if i < dimension else 1.0
