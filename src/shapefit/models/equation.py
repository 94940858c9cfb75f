"""Fit an `ImplicitModel`, whose features may differ in size by any factor.

Its constraint is stated in the user's coordinates, so the points cannot be shifted. The direct
method needs only the factor of the features' scatter. The geometric one starts from Taubin's fit.
"""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import (
    EXPONENT_BIAS,
    MANTISSA_BITS,
    Floats,
    Integers,
    Matrix,
    after,
    as_matrix,
    bits_of,
    copy,
    float_from_bits,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ..jit.scalars import larger, smaller
from ..solvers import status
from ..solvers.direct import solve_direct
from ..solvers.frames import power_of_two
from ..solvers.linalg import EPSILON, least_squares, null_vector, quadratic_form, triangulate
from ..solvers.scatter import factor_sums, set_identity
from ..solvers.state import (
    Cloud,
    FunctionTable,
    Problem,
    ResultBuffer,
    call_optimize,
    fixed_values,
    is_fixed,
    open_result,
    settings_of,
    start_values,
    sum_over,
)

_EXPONENT_RANGE = 2**11  # every biased exponent of a float is below this
_NEGLIGIBLE = 1e-8  # of the largest term: half the digits, so that rounding never picks the sign
_FACTOR_ROUNDING = 8 * EPSILON  # of a factor whose columns are scaled to one
_CANCELLED = 2 * EPSILON  # a sum below this share of its terms' sizes is their rounding
_MARGIN = 4  # aᵀCa must be this many times what rounding could make of it
_SINGULAR = 1e-13  # of the first pivot of a minimal sample

# The coefficients' last digit stands for a distance. It deserves a note above both of these shares.
_BLUR_OF_RMS, _BLUR_OF_COORDINATES = 0.01, 1e-12


@inlined
def _rescale(constraint: Matrix, units: Floats, out: Matrix) -> None:
    """C for features in these units, with cells up to about one. Exponents cannot overflow."""
    highest = -2 * _EXPONENT_RANGE
    for is_known in range(2):  # the first turn finds the highest exponent
        for i in range(out.rows):
            for j in range(out.rows):
                cell, own = constraint[i, j], power_of_two(abs(constraint[i, j]))
                exponent = (
                    (bits_of(own) >> MANTISSA_BITS)
                    - (bits_of(units[i]) >> MANTISSA_BITS)
                    - (bits_of(units[j]) >> MANTISSA_BITS)
                )
                highest = larger(highest, exponent) if cell != 0 else highest
                if is_known:
                    shift = larger(smaller(exponent - highest, 0) + EXPONENT_BIAS, 0)
                    out[i, j] = cell / own * float_from_bits(shift << MANTISSA_BITS)


@inlined
def _sensitivity(r: Matrix, order: Integers, constraint: Matrix, a: Floats) -> float:
    """How much an error of one in D·a can change aᵀCa, from the pivoted factor."""
    image, total = scratch(r.rows), 0.0
    for i in range(r.rows - 1):
        cell = 0.0
        for j in range(r.rows):
            cell += constraint[order[i], j] * a[j] - (r[j, i] * image[j] if j < i else 0.0)
        image[i] = cell / r[i, i]
        total += image[i] * image[i]
    return math.sqrt(total)


@compiled
def _publish(scaled: Floats, units: Floats, constraint: Matrix, a: Floats) -> int:
    """Write coefficients with aᵀCa = 1, of which the first that is not negligible is positive."""
    longest, lead, reach = 0.0, 0.0, 0.0
    for i in range(constraint.rows):
        longest, a[i] = larger(longest, abs(scaled[i])), scaled[i] / units[i]
        for j in range(constraint.rows):
            reach = larger(reach, abs(a[i])) if constraint[i, j] != 0 else reach
    for i in range(constraint.rows):
        lead = scaled[i] if lead == 0 and abs(scaled[i]) > _NEGLIGIBLE * longest else lead
        a[i] /= reach
    size = quadratic_form(constraint, a)[0]
    for i in range(constraint.rows):
        a[i] /= math.copysign(math.sqrt(size), lead)
    return status.OK if size > 0 else status.AT_INFINITY


@inlined
def _constraint_of(model: FunctionTable) -> Matrix:
    constraint: Matrix = as_matrix(model.forms, model.size, model.size)
    return constraint


@inlined
def gradients_of(result: ResultBuffer) -> Matrix:
    """The scatter of the features' gradients, kept where a geometric fit will put its own sums."""
    gradients: Matrix = as_matrix(result.gram.data, result.factor.rows, result.factor.rows)
    return gradients


@inlined
def _scatter(model: FunctionTable, cloud: Cloud, result: ResultBuffer) -> int:
    """Fill in the factor, the gradients, the count, and as the spread the points' distance from
    the origin. The pass is `passes.feature_scatter`."""
    size, cells = model.size, model.size * model.size
    sums = scratch(2 * cells + 3)
    sum_over(cloud, model.scatter, result.frame, result.factor.data, sums)
    trace = sums[cells]
    for i in range(size):
        trace += sums[i * size + i] + sums[cells + 1 + i * size + i]
    if not trace < math.inf:
        return status.NOT_FINITE
    result.stats.count = sums[cells]
    result.stats.spread = math.sqrt(sums[2 * cells + 2] / sums[2 * cells + 1])
    copy(after(sums, cells + 1), result.gram.data, cells)
    if result.stats.count == 0:
        return status.TOO_FEW
    return factor_sums(model, cloud, as_matrix(sums, size, size), result)


@inlined
def _in_units(result: ResultBuffer, units: Floats, factor: Matrix, gradients: Matrix) -> None:
    """Choose a unit for each feature, and write the factor and the gradients' scatter in them."""
    size, given = factor.rows, gradients_of(result)
    for k in range(size):
        longest = 0.0
        for j in range(k + 1):
            longest = larger(longest, abs(result.factor[j, k]))
        units[k] = power_of_two(2 * longest)
    for j in range(size):
        for k in range(size):
            factor[j, k] = result.factor[j, k] / units[k]
            gradients[j, k] = given[j, k] / units[j] / units[k]


@compiled
def _solve_algebraic(result: ResultBuffer, constraint: Matrix, rounding: float, out: Floats) -> int:
    """Write the coefficients, the rms, and as the last error the distance that their last digit
    stands for. `rounding` is that of the coordinates, beyond float64's own."""
    size, last = constraint.rows, constraint.rows - 1
    r, gradients = scratch_matrix(size, size), scratch_matrix(size, size)
    units, a, second, order = scratch(size), scratch(size), scratch(size), scratch_integers(size)
    c = scratch_matrix(size, size)
    _in_units(result, units, r, gradients)
    _rescale(constraint, units, c)
    outcome = solve_direct(r, c, _FACTOR_ROUNDING, a, r, order)
    if outcome != status.OK:
        return outcome
    null_vector(r, order, last - 1, last - 1, second)
    square, terms = quadratic_form(gradients, a)
    rival_gradient = math.sqrt(abs(quadratic_form(gradients, second)[0]))
    holds_everywhere = abs(square) <= _CANCELLED * terms
    if abs(r[last - 1, last - 1]) <= rounding * rival_gradient or holds_everywhere:
        return status.NOT_UNIQUE
    gradient, length, errors = math.sqrt(abs(square)), 0.0, 0.0
    for j in range(size):
        error = 0.0
        for k in range(size):
            error += r[j, k] * a[order[k]]
        length, errors = length + a[j] * a[j], errors + error * error
    noise = EPSILON * math.sqrt(length)
    # Rounding must not be all that makes aᵀCa positive, as with an ellipse on a parabola.
    doubt = (noise + rounding * gradient) * _sensitivity(r, order, c, a)
    if quadratic_form(c, a)[0] <= _MARGIN * doubt:
        return status.AT_INFINITY
    result.stats.rms, result.stats.last_error = math.sqrt(errors) / gradient, noise / gradient
    return _publish(a, units, constraint, out)


@inlined
def _rounding_of(options: Floats, result: ResultBuffer) -> float:
    precision = settings_of(options).precision
    return precision * result.stats.spread if precision > EPSILON else 0.0


def solve(model: FunctionTable, cloud: Cloud, options: Floats, memory: Floats) -> int:
    """Fit, and return the status: DOUBTFUL if the coefficients have too few digits for the noise,
    and only then is there a last error. A table with no `canonicalize` stops at the scatter."""
    result, settings, outcome = open_result(model, memory), settings_of(options), status.OK
    stats = result.stats
    set_identity(result.frame, model.dimension)
    if not settings.has_scatter:
        stats.count = 0.0
        outcome = _scatter(model, cloud, result) if cloud.length > 0 else status.TOO_FEW
    if outcome == status.OK and model.canonicalize != 0:
        if stats.count < settings.freedom:
            outcome = status.TOO_FEW
        elif model.refine != 0:
            problem = Problem(model, cloud, result.frame, fixed_values(options), 0)
            outcome = call_optimize(model.refine, problem, options, result)
        else:
            rounding = _rounding_of(options, result)
            outcome = _solve_algebraic(result, _constraint_of(model), rounding, result.fields)
            if stats.last_error <= larger(
                _BLUR_OF_RMS * stats.rms, _BLUR_OF_COORDINATES * stats.spread
            ):
                stats.last_error = 0.0
            elif outcome == status.OK:
                outcome = status.DOUBTFUL
    stats.status = outcome
    return outcome


@inlined
def _column_length(factor: Matrix, k: int) -> float:
    square = 0.0
    for j in range(k + 1):
        square += factor[j, k] * factor[j, k]
    return math.sqrt(square)


@inlined
def _fit_the_rest(factor: Matrix, fixed: Floats, a: Floats) -> None:
    """Put in the fixed coefficients, and the others that then minimise |R·a|²."""
    size = factor.rows
    columns, gram = scratch_matrix(size, size + 1), scratch_matrix(size + 1, size + 1)
    for i in range(size):
        columns[i, size] = 0.0
        for k in range(size):
            columns[i, k] = 0.0 if is_fixed(fixed[k]) else factor[i, k]
            columns[i, size] += factor[i, k] * fixed[k] if is_fixed(fixed[k]) else 0.0
    for j in range(size + 1):
        for k in range(j + 1):
            gram[j, k] = 0.0
            for i in range(size):
                gram[j, k] += columns[i, j] * columns[i, k]
    least_squares(gram, 0.0, a)
    for k in range(size):
        a[k] = fixed[k] if is_fixed(fixed[k]) else a[k]


def refine(problem: Problem, options: Floats, result: ResultBuffer) -> int:
    """The geometric fit. Unless a fixed coefficient sets the equation's scale, its largest term is
    fixed while the others move, and it is then scaled to aᵀCa = 1."""
    model, settings, a = problem.model, settings_of(options), result.local
    size, free = model.size, int(settings.freedom)
    fixed, units, scaled = scratch(size), scratch(size), scratch(size)
    if settings.has_start:
        copy(start_values(model, options), a, size)
    else:
        outcome = _solve_algebraic(result, gradients_of(result), _rounding_of(options, result), a)
        if outcome != status.OK and free == size - 1 and outcome != status.AT_INFINITY:
            return outcome
        for k in range(size if outcome != status.OK else 0):
            a[k] = 1.0
    copy(problem.fixed, fixed, size)
    gauge, largest, unfixed = 0, -1.0, 0
    for k in range(size):
        units[k] = power_of_two(_column_length(result.factor, k))
        term, is_free = abs(a[k]) * units[k], not is_fixed(fixed[k])
        unfixed += is_free
        gauge, largest = (k, term) if is_free and term > largest else (gauge, largest)
    if unfixed > free:
        fixed[gauge] = a[gauge]
    if unfixed < size:
        _fit_the_rest(result.factor, fixed, a)
    problem = Problem(model, problem.cloud, problem.frame, fixed, free)
    outcome = call_optimize(model.optimize, problem, options, result)
    if unfixed > free and (outcome == status.OK or outcome == status.NOT_CONVERGED):
        for k in range(size):
            scaled[k] = a[k] * units[k]
        if _publish(scaled, units, _constraint_of(model), a) != status.OK:
            return status.OTHER_KIND
        for j in range(size + 1):
            for k in range(size):  # the slopes by coefficients that are now of another size
                result.gram[j, k] *= fixed[gauge] / a[gauge]
                result.gram[k, j] *= fixed[gauge] / a[gauge]
    if outcome == status.OK or outcome == status.NOT_CONVERGED:
        copy(a, result.fields, size)
    return outcome


@compiled
def solve_sample(design: Matrix, constraint: Matrix, a: Floats) -> bool:
    """The equation that holds at points with these rows of features, one fewer than there are."""
    size = design.columns
    units, order = scratch(size), scratch_integers(size)
    for k in range(size):
        longest = 0.0
        for i in range(design.rows):
            longest = larger(longest, abs(design[i, k]))
        units[k] = 1 / power_of_two(longest)
        for i in range(design.rows):
            design[i, k] *= units[k]
    triangulate(design, order)
    null_vector(design, order, size - 1, size - 1, a)
    for k in range(size):
        a[k] *= units[k]
    square = quadratic_form(constraint, a)[0]
    for k in range(size):
        a[k] /= math.sqrt(square)
    return square > 0 and abs(design[size - 2, size - 2]) > _SINGULAR * abs(design[0, 0])
