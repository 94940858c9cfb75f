"""What a joint fit needs from compiled code: each group's derivatives, and the solver."""

import math
from typing import Any

from ...jit.calls import call_python
from ...jit.compiler import entry, inlined
from ...jit.memory import (
    Floats,
    Matrix,
    after,
    as_matrix,
    clear,
    copy,
    data_of,
    location_of,
    row_of,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ...jit.types import ARRAY, FLOAT, INT, INTEGER_ARRAY, TABLE, VOID, array_of
from ...results.sensitivity import differentiate_fields
from ...solvers.fixed_fields import DIFFERENCE_STEP
from ...solvers.frames import magnitude
from ...solvers.levenberg_marquardt import Linearization, levenberg_marquardt
from ...solvers.linalg import null_vector, triangulate
from ...solvers.scatter import sigma_points, sigma_points_size
from ...solvers.solve import group_of
from ...solvers.state import (
    FunctionTable,
    call_pass,
    call_retract,
    function_table_at,
    has_errors,
    open_result,
)

EVALUATE, LINEARIZE, RETRACT = range(3)

_STACK = array_of(float, 3)


@inlined
def _retraction_slopes(model: FunctionTable, fields: Floats, out: Floats) -> None:
    """How the local fields change with each parameter of a step, as rows."""
    delta, behind = scratch(model.freedom), scratch(model.size)
    step = DIFFERENCE_STEP / magnitude(fields, model.size)
    for j in range(model.freedom):
        ahead = after(out, j * model.size)
        clear(delta, model.freedom)
        delta[j] = step
        call_retract(model.retract, fields, delta, ahead)
        delta[j] = -step
        call_retract(model.retract, fields, delta, behind)
        for i in range(model.size):
            ahead[i] = (ahead[i] - behind[i]) / (2 * step)


@entry(VOID(INT, TABLE, ARRAY, TABLE, INTEGER_ARRAY, TABLE, _STACK, _STACK))
def linearize_groups(
    address: int,
    points: Any,
    weights: Any,
    errors: Any,
    bounds: Any,
    results: Any,
    grams: Any,
    slopes: Any,
) -> None:
    """At each result of `solve_groups`, write the Gram matrix and `_retraction_slopes`."""
    model, memory = function_table_at(address), as_matrix(data_of(results), *results.shape)
    d, cells = model.dimension, grams.shape[1] * grams.shape[2]
    room, gram = scratch(sigma_points_size(d)), scratch(cells + 1)
    for g in range(memory.rows):
        result = open_result(model, row_of(memory, g))
        if result.stats.status != 0:
            continue
        cloud = group_of(points, weights, errors, bounds, g)
        frame, routine = result.frame, model.normal_equations
        if has_errors(cloud):
            routine = model.weighted_equations
        elif model.linear:
            cloud, frame = sigma_points(model, result, room)
        call_pass(routine, cloud, frame, result.local, gram)
        copy(gram, after(data_of(grams), g * cells), cells)
        own = after(data_of(slopes), g * model.freedom * model.size)
        _retraction_slopes(model, result.local, own)


@entry(VOID(INT, TABLE, _STACK))
def differentiate_groups(address: int, results: Any, out: Any) -> None:
    """How each result's public fields, in its local frame, change with each parameter of a step."""
    model, memory = function_table_at(address), as_matrix(data_of(results), *results.shape)
    whole = scratch_matrix(model.freedom, model.freedom)  # a basis of every step is not read
    for g in range(memory.rows):
        own = after(data_of(out), g * model.size * model.freedom)
        result = open_result(model, row_of(memory, g))
        differentiate_fields(model, result, whole, as_matrix(own, model.size, model.freedom))


@entry(VOID(_STACK, INT, _STACK))
def solve_constraints(systems: Any, rank: int, out: Any) -> None:
    """For each [A | B], whose B is negligible beside A, write as rows a basis of A's null space,
    and then for each column b of B a solution of A·x + b = 0. The systems are destroyed."""
    count, rows, columns = systems.shape
    full = out.shape[2]
    order, x = scratch_integers(columns), scratch(columns)
    for g in range(count):
        system = as_matrix(after(data_of(systems), g * rows * columns), rows, columns)
        triangulate(system, order)
        nulls = 0
        for j in range(rank, columns):
            null_vector(system, order, rank, j, x)
            row = nulls if order[j] < full else order[j] - rank
            copy(x, after(data_of(out), (g * (columns - rank) + row) * full), full)
            nulls += order[j] < full


@inlined
def _ask(callback: int, task: int, x: Floats, given: Floats, out: Floats) -> None:
    message = scratch_integers(4)
    message[0], message[1] = task, location_of(x)
    message[2], message[3] = location_of(given), location_of(out)
    if not call_python(callback, message):
        out[0] = math.nan


@inlined
def _evaluate(callback: int, x: Floats) -> float:
    cost = scratch(1)
    _ask(callback, EVALUATE, x, x, cost)
    found: float = cost[0]
    return found


@inlined
def _linearize(callback: int, x: Floats, system: Matrix) -> Linearization:
    facts = scratch(2)
    _ask(callback, LINEARIZE, x, system.data, facts)
    return Linearization(facts[0], facts[1])


@inlined
def _retract(callback: int, x: Floats, step: Floats, out: Floats) -> None:
    _ask(callback, RETRACT, x, step, out)


_minimize = levenberg_marquardt(_evaluate, _linearize, _retract)


@entry(INT(INT, ARRAY, INT, INT, FLOAT))
def minimize_shared(callback: int, x: Any, free: int, iterations: int, tolerance: float) -> Any:
    """Improve x, and return a status. A message has a task, then x, its input and its output."""
    system = scratch_matrix(free + 1, free + 1)
    return _minimize(callback, data_of(x), x.size, system, iterations, tolerance)[0]
