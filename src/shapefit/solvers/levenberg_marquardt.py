"""Levenberg–Marquardt, the one solver behind every geometric fit. It knows no points or shapes.

It minimises a cost |r(x)|². The caller gives three `@inlined` functions, each of which first takes
a `context` of the caller's own choosing:

- `evaluate(context, x)`: the cost, or NaN if x is out of bounds. That only rejects a step.
- `linearize(context, x, system)`: called when the x just evaluated is accepted. It writes the Gram
  matrix of [J | r], whose corner rᵀr is not read, and returns a `Linearization`.
- `retract(context, x, step, out)`: x moved by a step in the parameters that J refers to.

    minimize = levenberg_marquardt(evaluate, linearize, retract)
    outcome, cost = minimize(context, x, size, system, iterations, tolerance)  # in compiled code

The damping follows Nielsen (Damping parameter in Marquardt's method, 1999). Where residuals rival
the model's radius of curvature, as at the tips of a thin ellipse, the part of the Hessian that
Gauss–Newton leaves out is learnt from the steps taken (Dennis, Gay and Welsch, An adaptive
nonlinear least-squares algorithm, 1981).
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..jit.compiler import inlined
from ..jit.memory import Floats, Matrix, clear, copy, row_of, scratch, scratch_matrix
from ..jit.scalars import larger, smaller
from . import status
from .frames import magnitude
from .linalg import factorize, least_squares

# At a linear rate q, the decreases still to come sum to q / (1 - q) times the last.
_SLOW_RATE = 0.01  # above this, that sum is no longer about q
_SLOW_TAIL = 100  # bounds 1 / (1 - q) up to q = 0.99

_CLOSE = 0.01  # a decrease below this share of the cost: the quadratic model should hold
_QUADRATIC_RATE = 1e-3  # when close, Gauss–Newton is this fast unless it misses curvature
_LEAST_SECANT_PIVOT = 1e-4  # smaller ones make the rank-one update explode (Nocedal and Wright)
_SUM_ROUNDING = 1e-14  # relative, of a long sum of squares
_MEASURABLE = 4  # a decrease this many times the cost's rounding tells how good the model is

_DAMPING_AFTER_REJECTION = 1e-6  # the least; steps start undamped, as starts are mostly good
_DAMPING_AFTER_POOR_STEP = 1e-4  # the least that shortens a step noticeably
_FELT = 0.1  # of the weakest pivot; less damping would only try the rejected step again
_POOR_STEP = 1.2  # Nielsen's factor where a step gave a fifth of what it promised
_FASTEST_RELEASE = 0.1  # of the damping, in one step
_HOPELESS_DAMPING = 1e6  # a step is then a millionth of the gradient's, and still does not help

_NEGLIGIBLE = 1e-4  # of a residual's variance: the square of a hundredth of a standard error
_ROUNDING_MARGIN = 1e3  # the rounding is an estimate, and low for ill-conditioned systems


class Linearization(NamedTuple):
    """What the solver needs to know of the residuals, beside their normal equations."""

    rounding: float  # the cost that their rounding alone would give
    residuals: float  # how many there are


class _Damping(NamedTuple):
    value: float
    growth: float  # its factor at the next failure


@inlined
def _has_converged(
    decrease: float, rate: float, cost: float, rounding: float, tolerance: float
) -> bool:
    """Judged by the decrease that an undamped step predicts; the cost has only half the digits."""
    if decrease <= rounding:
        return True
    remaining = decrease * rate * (_SLOW_TAIL if rate > _SLOW_RATE else 1)
    return remaining <= tolerance * cost and decrease <= math.sqrt(tolerance) * cost


@inlined
def _is_near_enough(decrease: float, cost: float, linear: Linearization) -> bool:
    """Where noise outweighs the model's own curvature, the last digits come too slowly."""
    return decrease < _NEGLIGIBLE * cost / linear.residuals + _ROUNDING_MARGIN * linear.rounding


@inlined
def _cost_error(cost: float, rounding: float) -> float:
    """Near the optimum the cost is flat to this, but the step still tells."""
    return 2 * math.sqrt(cost * rounding) + _SUM_ROUNDING * cost if cost < math.inf else 0.0


@inlined
def _raised(damping: _Damping, least: float) -> _Damping:
    return _Damping(larger(damping.value * damping.growth, least), 2 * damping.growth)


@inlined
def _weakest_pivot(system: Matrix) -> float:
    """As a share of its cell. A parameter that changes nothing takes no step, and is left out."""
    factor, weakest = scratch_matrix(system.rows, system.rows), 1.0
    factorize(system, 0.0, factor)
    for i in range(system.rows - 1):
        weakest = smaller(weakest, factor[i, i] / system[i, i]) if system[i, i] > 0 else weakest
    return weakest


@inlined
def _adapted(damping: _Damping, gain_ratio: float, after_poor_step: float) -> _Damping:
    """Nielsen's rule. The gain ratio is the actual decrease over the predicted one."""
    quality = 2 * gain_ratio - 1
    factor = larger(1 - quality * quality * quality, _FASTEST_RELEASE)
    least = after_poor_step if factor > _POOR_STEP else 0.0
    return _Damping(larger(damping.value, least) * factor, 2.0)


@inlined
def _learn_curvature(system: Matrix, before: Floats, step: Floats, curvature: Matrix) -> None:
    """The symmetric rank-one update, after a step that changed the gradient from `before`."""
    size, along, expected = system.rows - 1, 0.0, 0.0
    miss = scratch(size)
    for i in range(size):
        image = 0.0
        for j in range(size):
            image += (system[i, j] + curvature[i, j]) * step[j]
        miss[i] = system[size, i] - before[i] - image
        along, expected = along + miss[i] * step[i], expected + image * step[i]
    if abs(along) > _LEAST_SECANT_PIVOT * abs(expected):
        for i in range(size):
            for j in range(size):
                curvature[i, j] += miss[i] * miss[j] / along


@inlined
def _damped_step(system: Matrix, curvature: Matrix, damping: float, step: Floats) -> float:
    """Write the step, and return the decrease that it predicts."""
    hessian = scratch_matrix(system.rows, system.rows)
    for i in range(system.rows * system.rows):
        hessian.data[i] = system.data[i] + curvature.data[i]
    predicted = least_squares(hessian, damping, step)
    for i in range(system.rows - 1):
        predicted += damping * hessian[i, i] * step[i] * step[i]
    return predicted


def levenberg_marquardt(
    evaluate: Callable[..., float],
    linearize: Callable[..., Linearization],
    retract: Callable[..., None],
    gentleness: float = 1.0,
) -> Callable[[Any, Floats, int, Matrix, int, float], tuple[int, float]]:
    """The solver for one kind of problem, as a helper for compiled code.

    `gentleness` scales the least dampings, which would freeze the weak directions of a problem
    whose parameters nobody chose for their conditioning. Such a problem also learns curvature only
    within a standard error of the optimum; farther off, it would learn the bend of its valley.
    """
    is_gentle = gentleness < 1
    after_rejection = gentleness * _DAMPING_AFTER_REJECTION
    after_poor_step = gentleness * _DAMPING_AFTER_POOR_STEP

    @inlined
    def minimize(
        context: Any, x: Floats, size: int, system: Matrix, iterations: int, tolerance: float
    ) -> tuple[int, float]:
        """Improve the `size` numbers of x, until further steps would lower the cost by less than
        `tolerance` times itself. Returns a status and the cost, which is infinite if the start is
        out of bounds. `system` has a row for each parameter of a step, and one more."""
        free, cells = system.rows - 1, system.rows * system.rows
        trial, step, gradient = scratch(size), scratch(free), scratch(free)
        newton, curvature = scratch(free), scratch_matrix(free + 1, free + 1)
        cost, decrease, predicted = math.inf, math.inf, 0.0  # `decrease` is the undamped step's
        damping, linear = _Damping(0.0, 2.0), Linearization(0.0, 1.0)
        plain_rate, converged = 0.0, False  # the rate before any curvature was learnt
        copy(x, trial, size)
        clear(curvature.data, cells)
        for _ in range(iterations):
            new_cost, cost_error = evaluate(context, trial), _cost_error(cost, linear.rounding)
            if new_cost < cost + cost_error:
                copy(trial, x, size)
                linear = linearize(context, x, system)
                new_decrease = least_squares(system, 0.0, newton)
                rate = smaller(new_decrease / decrease, 1.0) if decrease < math.inf else 1.0
                close = smaller(_CLOSE, 1 / linear.residuals) if is_gentle else _CLOSE
                if decrease < close * cost and larger(rate, plain_rate) > _QUADRATIC_RATE:
                    plain_rate = plain_rate if plain_rate > 0 else rate
                    _learn_curvature(system, gradient, step, curvature)
                slowest = larger(rate, plain_rate)
                converged = _has_converged(
                    new_decrease, slowest, new_cost, linear.rounding, tolerance
                )
                if predicted > _MEASURABLE * cost_error:
                    damping = _adapted(damping, (cost - new_cost) / predicted, after_poor_step)
                elif rate == 1 and cost < math.inf:
                    damping = _raised(damping, after_poor_step)
                    clear(curvature.data, cells)
                cost, decrease = new_cost, new_decrease
                copy(row_of(system, free), gradient, free)
            elif cost == math.inf:
                return status.NOT_CONVERGED, cost
            else:
                felt = _FELT * _weakest_pivot(system) if is_gentle else 0.0
                damping = _raised(damping, larger(after_rejection, felt))
                clear(curvature.data, cells)
            if damping.value > _HOPELESS_DAMPING:
                break
            if (damping.value > 0 or plain_rate > 0) and not converged:
                predicted = _damped_step(system, curvature, damping.value, step)
            else:
                predicted = decrease
                copy(newton, step, free)
            retract(context, x, step, trial)
            if converged:  # the last step is safe to take unseen, unless it leaps
                if magnitude(trial, size) < 2 * magnitude(x, size) and decrease > linear.rounding:
                    copy(trial, x, size)
                    cost = larger(cost - decrease, 0.0)
                return status.OK, cost
        return status.OK if _is_near_enough(decrease, cost, linear) else status.NOT_CONVERGED, cost

    return minimize
