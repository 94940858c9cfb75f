"""Enter a shape's best guesses in the contest, and blind ones where those may mislead."""

import math

from ...jit.compiler import compiled, inlined
from ...jit.memory import (
    Floats,
    Matrix,
    is_null,
    no_floats,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ...jit.scalars import smaller
from .. import status
from ..linalg import diagonalize, factorize
from ..scatter import covariance_of, set_identity
from ..state import (
    Cloud,
    FunctionTable,
    Problem,
    ResultBuffer,
    call_refine,
    has_errors,
)
from .contest import Contest, enter, has_rival
from .guesses import blind_guess, guess_all, known_direction, next_finalist, trial_direction
from .sample import SAMPLE, take_sample, weight_of

AGREEMENT = 3  # fixed values that raise the cost by a smaller factor suit the free optimum
LOOSE = 0.32  # below this share of the points' breadth, no noise was seen to make false minima

_MORE_FINALISTS = 3  # times as many, for barely enough points: they have more minima, and cost less
_BLIND_DIRECTIONS = 12  # beside the principal axes: about 40° apart on a hemisphere
_SIDES = 3  # a blind guess lies to either side of the points, or amid them
_ROUGH_ITERATIONS, _ROUGH_TOLERANCE = 15, 1e-6  # for a result that is itself only a start
_ROUNDING_MARGIN = 10  # residuals within this many roundings are zero


@compiled
def is_thin(model: FunctionTable, result: ResultBuffer, variance: float) -> bool:
    """Whether noise of this variance is `LOOSE` beside the points' least deviation.

    Their least variance is below a value if Σ less that value is not positive.
    """
    d = model.dimension
    covariance, factor = scratch_matrix(d, d), scratch_matrix(d, d)
    covariance_of(result, covariance)
    for i in range(d):
        covariance[i, i] -= variance / (LOOSE * LOOSE)
    factorize(covariance, 0.0, factor)
    is_lost = False
    for i in range(d):
        is_lost |= factor[i, i] == 0
    return is_lost


@inlined
def _try_guesses(
    local: Problem, axes: Matrix, trial: Floats, floor: float, contest: Contest
) -> float:
    """Enter the best of the shape's own guesses. Returns the lowest cost with nothing fixed."""
    model, d, full = local.model, local.model.dimension, local.model.freedom
    known, gram = known_direction(local), scratch_matrix(full + 1, full + 1)
    tried = (d + model.direction_count if is_null(known) else 1) * model.variants
    guesses = scratch_matrix(tried if model.guess != 0 else 0, model.size + d + 1)
    unfixed, lowest = Problem(model, local.cloud, local.frame, no_floats(), full), math.inf
    guess_all(local, axes, known, guesses)
    is_few = local.cloud.length * model.rows < 2 * full
    for _ in range(model.finalists * (_MORE_FINALISTS if is_few else 1)):
        if not next_finalist(model, guesses, trial):
            break
        if local.freedom < full and local.cloud.length > 2 * full:
            # The free optimum is the best start for the fixed one, and a bound on its cost.
            call_refine(model.refine, unfixed, trial, gram, _ROUGH_ITERATIONS, _ROUGH_TOLERANCE)
            lowest = smaller(lowest, gram[full, full])
            if gram[full, full] > contest.costs[0]:
                continue
        enter(local, trial, floor, contest)
    return lowest


@inlined
def _needs_blind_guesses(
    local: Problem, result: ResultBuffer, lowest: float, lowest_unfixed: float, floor: float
) -> bool:
    """With fixed values, the free optimum is a poor guide if it fits far better, or if the points
    are so flat that the shape may lie on either side of them."""
    if local.freedom == local.model.freedom:
        return lowest == math.inf
    if not lowest < AGREEMENT * lowest_unfixed + floor < math.inf:
        return True
    return local.model.rows == 1 and is_thin(local.model, result, lowest / weight_of(local.cloud))


def search(problem: Problem, result: ResultBuffer, out: Floats, rounding: float) -> int:
    """Write the best start. It is AMBIGUOUS if a distinct shape fits as well."""
    model, d = problem.model, problem.model.dimension
    frame, direction, trial = scratch(2 * d + 1), scratch(d), scratch(model.size)
    covariance, axes = scratch_matrix(d, d), scratch_matrix(d, d)
    errors = scratch(SAMPLE * model.error_width) if has_errors(problem.cloud) else no_floats()
    sample = Cloud(scratch(SAMPLE * d), scratch(SAMPLE), errors, 0, 0)
    count = take_sample(model, problem.cloud, problem.frame, sample)
    sample = Cloud(sample.points, sample.weights, errors, count, 0)
    set_identity(frame, d)
    local = Problem(model, sample, frame, problem.fixed, problem.freedom)
    covariance_of(result, covariance)
    diagonalize(covariance, axes)

    contest = Contest(out, scratch(model.size), scratch(2), scratch_integers(1))
    contest.costs[0] = contest.costs[1] = math.inf
    floor = result.stats.weight * (_ROUNDING_MARGIN * rounding) ** 2
    lowest_unfixed = _try_guesses(local, axes, trial, floor, contest)
    if _needs_blind_guesses(local, result, contest.costs[0], lowest_unfixed, floor):
        for k in range(_SIDES * (d + _BLIND_DIRECTIONS)):
            trial_direction(axes, k // _SIDES, _BLIND_DIRECTIONS, direction)
            blind_guess(problem, result, direction, k % _SIDES - 1, trial)
            enter(local, trial, floor, contest)
    if has_rival(problem, local, result, floor, contest):
        result.stats.rival_cost = contest.costs[1]
        return status.AMBIGUOUS
    return status.OK if contest.costs[0] < math.inf else status.NOT_CONVERGED
