"""What compiled routines hand to each other, and the signatures by which they are called.

The solvers are compiled once for all shapes. They reach a shape's own routines, and each
other, through the addresses in a `Plan`, so a call compiles only what it uses.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types

from .calls import call_python, caller
from .compiler import inlined
from .memory import (
    FLOAT,
    FLOATS,
    INT,
    MATRIX,
    Floats,
    Matrix,
    after,
    as_matrix,
    bits_of,
    reinterpreter,
    scratch_integers,
)
from .records import RecordType

DIRECT, TAUBIN, HYPER, FALLBACK = range(4)  # FALLBACK is the second start of a geometric fit


class Plan:
    """A shape, a dimension and a way to fit. An address is zero where it is not needed."""

    dimension: int
    spatial: int  # columns that are not time
    size: int  # numbers in the shape's fields
    kinds: int  # the address of each number's `Kind`
    axes: int  # the address of each number's place in its field
    freedom: int
    rows: int  # residuals a point
    features: int
    forms: int  # the address of each feature's quadratic form, then of two constraints
    span: int  # the dimension that points must span to fix the shape
    linear: int  # whether the moments alone fix the geometric fit
    folds: int
    method: int
    direction_count: int
    variants: int
    finalists: int
    lost_pivot: float  # the scatter is summed again if a pivot falls below this share,
    weak_pivot: float  # or two pivots below this one
    # The shape's routines.
    scatter: int
    rescatter: int
    normal_equations: int
    weighted_equations: int  # with errors that differ by axis
    distances: int
    estimate: int
    from_coefficients: int
    guess: int
    through: int
    step: int
    finish: int
    # The solvers.
    solve: int
    optimize: int
    refine: int
    restrict: int
    search: int


class Request:
    """The options of one fit. The held fields (NaN where free), the start, and any errors by axis
    that all points share follow it."""

    precision: float  # relative rounding of the input
    freedom: float  # degrees of freedom that are not held
    has_start: float
    iterations: float
    has_summary: float  # the result already holds the scatter, and there are no points


class Summary:
    """The head of a result. The other members of `Work` follow it."""

    status: float
    rms: float
    count: float
    weight: float
    cost: float  # this and all below are in the local frame
    spread: float  # root mean square distance from the centroid
    rounding: float  # of a coordinate
    last_error: float  # standard error of the last parameter of a step; zero if any is held


class Cloud(NamedTuple):
    """Points by rows. With a `remote`, they are only a sample, and Python sums over all."""

    points: Floats
    weights: Floats  # null if the plan has none
    extra: Floats  # a vector a point, or null: its errors by axis
    length: int
    remote: int


class Work(NamedTuple):
    """Views of one result."""

    summary: Summary
    fields: Floats  # the answer, in the user's coordinates
    chart: Floats  # the same shape in the local frame, as the solver left it
    frame: Floats  # origin, scale by axis, and the unit of weight
    anchor: Floats  # the centroid, or the held position
    travel: Floats  # from the first point to the last
    factor: Matrix  # R, where RᵀR is the scatter of the features (1, x, y, ...)
    gram: Matrix  # of [Jacobian | distance]


class Problem(NamedTuple):
    """A geometric fit in a local frame."""

    plan: Plan
    cloud: Cloud
    frame: Floats
    held: Floats
    freedom: int


PLAN, _REQUEST, _SUMMARY = RecordType(Plan), RecordType(Request), RecordType(Summary)
CLOUD = types.NamedTuple((FLOATS, FLOATS, FLOATS, INT, INT), Cloud)
WORK = types.NamedTuple((_SUMMARY, *[FLOATS] * 5, MATRIX, MATRIX), Work)
PROBLEM = types.NamedTuple((PLAN, CLOUD, FLOATS, FLOATS, INT), Problem)
plan_at, request_at, summary_at = (reinterpreter(kind) for kind in (PLAN, _REQUEST, _SUMMARY))
REQUEST_SIZE, SUMMARY_SIZE = len(Request.__annotations__), len(Summary.__annotations__)

PASS = types.none(CLOUD, FLOATS, FLOATS, FLOATS)  # cloud, frame, state, out
ESTIMATE = INT(PLAN, WORK, INT)  # plan, work, method
CONVERT = INT(FLOATS, FLOATS)  # coefficients, out
GUESS = types.none(CLOUD, FLOATS, INT, FLOATS)  # local sample, direction, variant, out
THROUGH = types.boolean(FLOATS, FLOATS, FLOATS)  # local points, their normals, out
STEP = types.none(FLOATS, FLOATS, FLOATS)  # fields, step, out
FINISH = INT(FLOATS, WORK, FLOATS)  # chart, work, out
SOLVE = INT(PLAN, CLOUD, FLOATS, FLOATS)  # plan, cloud, request, result
OPTIMIZE = INT(PROBLEM, FLOATS, WORK)  # problem, request, work
REFINE = INT(PROBLEM, FLOATS, MATRIX, INT, FLOAT)  # ..., fields, gram, iterations, tolerance
RESTRICT = types.none(PROBLEM, FLOATS, MATRIX, MATRIX, MATRIX)  # ..., fields, gram, part, basis
SEARCH = INT(PROBLEM, WORK, FLOATS, FLOAT)  # problem, work, out, rounding

call_pass, call_guess, call_step = caller(PASS), caller(GUESS), caller(STEP)
call_restrict, call_through = caller(RESTRICT), caller(THROUGH)
call_estimate: Callable[..., int] = caller(ESTIMATE)
call_convert: Callable[..., int] = caller(CONVERT)
call_finish: Callable[..., int] = caller(FINISH)
call_solve: Callable[..., int] = caller(SOLVE)
call_optimize: Callable[..., int] = caller(OPTIMIZE)
call_refine: Callable[..., int] = caller(REFINE)
call_search: Callable[..., int] = caller(SEARCH)


def result_layout(plan: Any) -> dict[str, slice]:
    """Where `open_work` finds each member in a result."""
    d, size = plan.dimension, plan.size
    sizes = (SUMMARY_SIZE, size, size, 2 * d + 1, d, d, plan.features**2, (plan.freedom + 1) ** 2)
    ends = [sum(sizes[: i + 1]) for i in range(len(sizes))]
    return {name: slice(e - n, e) for name, n, e in zip(Work._fields, sizes, ends, strict=True)}


@inlined
def open_work(plan: Plan, result: Floats) -> Work:
    fields = after(result, SUMMARY_SIZE)
    frame = after(fields, 2 * plan.size)
    anchor = after(frame, 2 * plan.dimension + 1)
    factor = after(anchor, 2 * plan.dimension)
    gram = after(factor, plan.features * plan.features)
    return Work(
        summary_at(result),
        fields,
        after(fields, plan.size),
        frame,
        anchor,
        after(anchor, plan.dimension),
        as_matrix(factor, plan.features, plan.features),
        as_matrix(gram, plan.freedom + 1, plan.freedom + 1),
    )


@inlined
def sum_over(cloud: Cloud, routine: int, frame: Floats, state: Floats, out: Floats) -> None:
    """Run a pass over all the points, wherever they are."""
    request = scratch_integers(4)
    if cloud.remote == 0:
        call_pass(routine, cloud, frame, state, out)
    else:
        request[0], request[1] = routine, bits_of(frame)
        request[2], request[3] = bits_of(state), bits_of(out)
        if not call_python(cloud.remote, request):
            out[0] = math.nan
