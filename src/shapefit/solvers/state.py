"""What compiled routines hand to each other, and the signatures by which they are called.

The solvers are compiled once for all shapes. They reach a shape's own routines, and each
other, through the addresses in a `FunctionTable`, so a call compiles only what it uses.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..jit.calls import call_python, caller
from ..jit.compiler import inlined
from ..jit.memory import (
    Floats,
    Integers,
    Matrix,
    after,
    as_matrix,
    is_null,
    location_of,
    part_of,
    reader_of,
    scratch_integers,
)
from ..jit.records import RecordType, viewer_of
from ..jit.types import BOOL, FLOAT, FLOATS, INT, MATRIX, VOID, named_tuple_of

DIRECT, TAUBIN, HYPER, FALLBACK = range(4)  # FALLBACK is the second start of a geometric fit


class FunctionTable:
    """A shape, a dimension and a way to fit. An address is zero where it is not needed."""

    dimension: int
    spatial: int  # columns that are not time
    size: int  # numbers in the shape's fields
    kinds: Integers  # each number's `Kind`
    axes: Integers  # each number's place in its field
    freedom: int
    rows: int  # residuals a point
    features: int
    forms: Floats  # each feature's quadratic form, then two constraints
    span: int  # the dimension that points must span to fix the shape
    linear: int  # whether the moments alone fix the geometric fit
    sides: int  # this and `folds` are as in `Geometry`
    folds: int
    is_formula: int  # then its routines read the user's coordinates, and fields have any size
    error_width: int  # numbers in a row of a cloud's errors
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
    formula_equations: int  # a formula's, followed by more totals
    start_equations: int  # the same, of a cheaper cost that leads toward its fit
    distances: int
    estimate: int
    from_coefficients: int
    guess: int
    solve_minimal: int
    retract: int
    canonicalize: int
    confine: int
    # The solvers.
    solve: int
    optimize: int
    refine: int
    restrict: int
    search: int


class Settings:
    """The head of a fit's options. `fixed_values`, `start_values` and `shared_errors` follow it."""

    precision: float  # relative rounding of the input
    freedom: float  # degrees of freedom that are not fixed
    has_start: float
    iterations: float
    has_scatter: float  # the result already holds the scatter, and there are no points


class Statistics:
    """The head of a result. The other members of `ResultBuffer` follow it."""

    status: float
    rms: float
    count: float
    weight: float
    cost: float  # this and all below are in the local frame
    spread: float  # root mean square distance from the centroid
    rounding: float  # of a coordinate
    last_error: float  # standard error of the last parameter of a step; zero if any is fixed
    rival_cost: float  # of the other shape, if the status is AMBIGUOUS
    hidden_sides: float  # as `Geometry.confine` counts them
    is_blurred: float  # of a model alone; see the status BLURRED


class Cloud(NamedTuple):
    """Points by rows. `remote` says how `sum_over` makes a pass: at once if it is zero.

    If positive it is a callback: the points are only a sample, and Python sums over all. If
    negative it is minus the address of memory, in which `noise.bands` keeps the pass.
    """

    points: Floats
    weights: Floats  # null if there are none
    errors: Floats  # null, or a row a point: its errors by axis, then any correlations between them
    length: int
    remote: int


class ResultBuffer(NamedTuple):
    """Views of one result."""

    stats: Statistics
    fields: Floats  # the answer, in the user's coordinates
    local: Floats  # the same shape in the local frame, as the solver left it
    frame: Floats  # origin, scale by axis, and the unit of weight
    anchor: Floats  # the centroid, or the fixed position
    travel: Floats  # from the first point to the last
    factor: Matrix  # R, where RᵀR is the scatter of the features (1, x, y, ...)
    gram: Matrix  # of [Jacobian | distance]


class Problem(NamedTuple):
    """A geometric fit in a local frame."""

    model: FunctionTable
    cloud: Cloud
    frame: Floats
    fixed: Floats
    freedom: int


FUNCTION_TABLE, _SETTINGS, _STATISTICS = (
    RecordType(FunctionTable),
    RecordType(Settings),
    RecordType(Statistics),
)
CLOUD = named_tuple_of(Cloud, FLOATS, FLOATS, FLOATS, INT, INT)
RESULT = named_tuple_of(ResultBuffer, _STATISTICS, *[FLOATS] * 5, MATRIX, MATRIX)
PROBLEM = named_tuple_of(Problem, FUNCTION_TABLE, CLOUD, FLOATS, FLOATS, INT)
function_table_at, settings_of, statistics_of = (
    viewer_of(kind) for kind in (FUNCTION_TABLE, _SETTINGS, _STATISTICS)
)
SETTINGS_SIZE, STATISTICS_SIZE = len(Settings.__annotations__), len(Statistics.__annotations__)

PASS = VOID(CLOUD, FLOATS, FLOATS, FLOATS)  # cloud, frame, state, out
SUM_IN_BANDS = VOID(INT, CLOUD, FLOATS, FLOATS, FLOATS)  # a pass, and its arguments
ESTIMATE = INT(FUNCTION_TABLE, RESULT, INT)  # model, result, method
CONVERT = INT(FLOATS, FLOATS)  # coefficients, out
GUESS = VOID(CLOUD, FLOATS, INT, FLOATS)  # local sample, direction, variant, out
SOLVE_MINIMAL = BOOL(FLOATS, FLOATS, FLOATS)  # local points, their normals, out
RETRACT = VOID(FLOATS, FLOATS, FLOATS)  # fields, step, out
CANONICALIZE = INT(FLOATS, RESULT, FLOATS)  # local fields, result, out
CONFINE = INT(PROBLEM, FLOATS, FLOAT)  # problem, local fields, rms
SOLVE = INT(FUNCTION_TABLE, CLOUD, FLOATS, FLOATS)  # model, cloud, options, the result's memory
OPTIMIZE = INT(PROBLEM, FLOATS, RESULT)  # problem, options, result
REFINE = INT(PROBLEM, FLOATS, MATRIX, INT, FLOAT)  # ..., fields, gram, iterations, tolerance
RESTRICT = VOID(PROBLEM, FLOATS, MATRIX, MATRIX, MATRIX)  # ..., fields, gram, part, basis
SEARCH = INT(PROBLEM, RESULT, FLOATS, FLOAT)  # problem, result, out, rounding

call_pass, call_guess, call_retract = caller(PASS), caller(GUESS), caller(RETRACT)
call_restrict, call_solve_minimal = caller(RESTRICT), caller(SOLVE_MINIMAL)
call_sum_in_bands, floats_at = caller(SUM_IN_BANDS), reader_of(float)
call_estimate: Callable[..., int] = caller(ESTIMATE)
call_convert: Callable[..., int] = caller(CONVERT)
call_canonicalize: Callable[..., int] = caller(CANONICALIZE)
call_confine: Callable[..., int] = caller(CONFINE)
call_solve: Callable[..., int] = caller(SOLVE)
call_optimize: Callable[..., int] = caller(OPTIMIZE)
call_refine: Callable[..., int] = caller(REFINE)
call_search: Callable[..., int] = caller(SEARCH)


def setting_place(name: str) -> int:
    """Where Python finds this member of `Settings` in a fit's options."""
    return list(Settings.__annotations__).index(name)


def statistic_place(name: str) -> int:
    """Where Python finds this member of `Statistics` in a result."""
    return list(Statistics.__annotations__).index(name)


def result_layout(model: Any) -> dict[str, slice]:
    """Where `open_result` finds each member in a result."""
    d, size = model.dimension, model.size
    sizes = (
        STATISTICS_SIZE,
        size,
        size,
        2 * d + 1,
        d,
        d,
        model.features**2,
        (model.freedom + 1) ** 2,
    )
    ends = [sum(sizes[: i + 1]) for i in range(len(sizes))]
    return {
        name: slice(e - n, e) for name, n, e in zip(ResultBuffer._fields, sizes, ends, strict=True)
    }


@inlined
def open_result(model: FunctionTable, memory: Floats) -> ResultBuffer:
    d, size, features, side = model.dimension, model.size, model.features, model.freedom + 1
    frame = STATISTICS_SIZE + 2 * size
    anchor = frame + 2 * d + 1
    factor = anchor + 2 * d
    return ResultBuffer(
        statistics_of(memory),
        part_of(memory, STATISTICS_SIZE, size),
        part_of(memory, STATISTICS_SIZE + size, size),
        part_of(memory, frame, 2 * d + 1),
        part_of(memory, anchor, d),
        part_of(memory, anchor + d, d),
        as_matrix(after(memory, factor), features, features),
        as_matrix(after(memory, factor + features * features), side, side),
    )


@inlined
def fixed_values(options: Floats) -> Floats:
    """A number for each of the fields'; see `is_fixed`."""
    values: Floats = after(options, SETTINGS_SIZE)
    return values


@inlined
def start_values(model: FunctionTable, options: Floats) -> Floats:
    values: Floats = after(options, SETTINGS_SIZE + model.size)
    return values


@inlined
def shared_errors(model: FunctionTable, options: Floats) -> Floats:
    """By axis. They are there only if all the points have the same."""
    values: Floats = after(options, SETTINGS_SIZE + 2 * model.size)
    return values


@inlined
def is_fixed(value: float) -> bool:
    """Among fixed values, NaN marks a free one."""
    return value == value


@inlined
def has_weights(cloud: Cloud) -> bool:
    return not is_null(cloud.weights)


@inlined
def has_errors(cloud: Cloud) -> bool:
    return not is_null(cloud.errors)


@inlined
def sum_over(cloud: Cloud, routine: int, frame: Floats, state: Floats, out: Floats) -> None:
    """Run a pass over all the points, wherever they are."""
    message = scratch_integers(4)
    if cloud.remote == 0:
        call_pass(routine, cloud, frame, state, out)
    elif cloud.remote < 0:
        call_sum_in_bands(int(floats_at(-cloud.remote, 1)[0]), routine, cloud, frame, state, out)
    else:
        message[0], message[1] = routine, location_of(frame)
        message[2], message[3] = location_of(state), location_of(out)
        if not call_python(cloud.remote, message):
            out[0] = math.nan
