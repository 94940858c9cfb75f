"""The quick test of whether neighbours go together, for a few points.

It compares the restricted likelihoods of white noise and of one model of form error, whose waves
are a few spacings long. That is the most powerful test against this model, and nearly so against
others (King, Towards a theory of point optimal testing, 1987).
"""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import Matrix, as_matrix, row_of, scratch, scratch_matrix
from ..jit.scalars import smaller
from ..solvers.linalg import dot, factorize
from .residuals import BLUR, Residuals, column_of
from .sample import SIZE

_MOST = 40  # points; the cost is cubic, and a grid does nearly as well with more
_WAVE = 3.0  # the model's length, in mean distances to the nearest neighbour
_SEEN = 50.0  # over the points: the form error, in white noises, that half of the tests would see
_ALARM = 2.6  # the log-likelihood ratio that chance exceeds in 1% of fits
_DEPENDENT = 1e-12  # a derivative with less of its square left is a sum of the others


@inlined
def count_tested(count: int) -> int:
    """Among many points, the test need only see what happens in clumps too tight for the grid."""
    return smaller(count, _MOST if count <= SIZE else _MOST // 2)


@inlined
def _spaced(table: Matrix, count: int) -> Matrix:
    """So many of its rows, at even steps."""
    rows: Matrix = as_matrix(table.data, count, table.rows // count * table.columns)
    return rows


@inlined
def factor_model(residuals: Residuals, variance: float, factor: Matrix) -> None:
    """Write the model's covariance as `factorize` does. Its curve is a rational quadratic."""
    count, spacing = factor.rows, 0.0
    places, nearest = _spaced(residuals.table, count), scratch(count)
    for i in range(count):
        least = math.inf
        for j in range(i):
            square = 0.0
            for axis in range(residuals.dimension):
                step = places[i, axis] - places[j, axis]
                square += step * step
            factor[i, j] = square
            least, nearest[j] = smaller(least, square), smaller(nearest[j], square)
        factor[i, i], nearest[i] = 0.0, least
    for i in range(count):
        spacing += math.sqrt(nearest[i]) / count
    length_square = _WAVE * _WAVE * spacing * spacing + BLUR * BLUR * variance
    for i in range(count):
        for j in range(i + 1):
            root = _SEEN / count * length_square / (length_square + factor[i, j])
            factor[i, j] = root * root + (i == j)
    factorize(factor, 0.0, factor)


@compiled
def _factor_gram(columns: Matrix, gram: Matrix, factor: Matrix) -> None:
    for a in range(columns.rows):
        for b in range(a + 1):
            gram[a, b] = dot(row_of(columns, a), row_of(columns, b), columns.columns)
    factorize(gram, 0.0, factor)


@compiled
def neighbours_agree(residuals: Residuals, component: int, model: Matrix) -> bool:
    """`model` is as `factor_model` writes it."""
    table, count, width = _spaced(residuals.table, model.rows), model.rows, residuals.width
    last, first = width - 1, column_of(residuals, component) - width + 1
    plain, whitened = scratch_matrix(width, count), scratch_matrix(width, count)
    log_determinant, freedom = 0.0, count
    for a in range(width):
        for i in range(count):
            plain[a, i] = table[i, first + a]
            whitened[a, i] = plain[a, i] - dot(row_of(model, i), row_of(whitened, a), i)
    for i in range(count):
        log_determinant += math.log(model[i, i])
        for a in range(width):
            whitened[a, i] /= math.sqrt(model[i, i])
    gram = scratch_matrix(width, width)
    if_wavy, if_white = scratch_matrix(width, width), scratch_matrix(width, width)
    _factor_gram(whitened, gram, if_wavy)
    _factor_gram(plain, gram, if_white)
    for a in range(last):
        if if_white[a, a] > _DEPENDENT * gram[a, a]:
            log_determinant += math.log(if_wavy[a, a] / if_white[a, a])
            freedom -= 1
    gain = freedom * math.log(if_white[last, last] / if_wavy[last, last])
    # Among many points a grid sees more, and a false alarm costs more.
    alarm = _ALARM + math.log(residuals.components * residuals.table.rows / count)
    return freedom > 1 and (gain - log_determinant) / 2 > alarm
