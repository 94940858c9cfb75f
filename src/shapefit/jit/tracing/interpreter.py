"""Evaluate a graph with NumPy. A value is a number that all points share, or an array of theirs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .graph import IS_POINT, Item, Loop, evaluate
from .opaque import Opaque
from .symbols import Symbol, Value, apply, array_function, node


def _run_loop(loop: Loop, arguments: Sequence[Any]) -> Any:
    """Only the points that are not done take the next step."""
    count = max(map(np.size, arguments))
    final, rows = np.empty((loop.size, count)), np.arange(count)
    state, outer = arguments[: loop.size], arguments[loop.size :]
    for left in range(loop.limit - 1, -1, -1):
        *state, is_done = loop.step([*state, *outer], _compute)
        is_done = np.broadcast_to((is_done != 0) | (left == 0), rows.shape)
        if is_done.any():
            for column, value in zip(final, state, strict=True):
                column[rows] = value
            rows = rows[~is_done]
            if len(rows) == 0:
                break
            state, outer = (
                [v[~is_done] if np.size(v) > 1 else v for v in p] for p in (state, outer)
            )
    return final


def _compute(operation: Any, *arguments: Any) -> Any:
    if type(operation) is Item:
        return arguments[0][operation.place]
    if type(operation) is Loop:
        return _run_loop(operation, arguments)
    if type(operation) is Opaque:
        return operation.function(*arguments)
    if operation == "dot":
        ones, *factors = arguments
        return np.dot(*[f if np.size(f) > 1 else f * ones for f in factors])
    if operation == "where":
        return np.where(arguments[0] != 0, *arguments[1:])  # several times as fast as on floats
    result = array_function(operation)(*arguments)
    return result * 1.0 if result.dtype == np.bool_ else result


def interpret(outputs: Sequence[Value], known: Mapping[Any, Any], order: Any = ()) -> list[Any]:
    """The outputs, given the numbers of the inputs."""
    with np.errstate(all="ignore"):  # callers look for values that are not finite
        return evaluate(outputs, known, _compute, order)


def _with_dots(operation: Any, *arguments: Value) -> Value:
    if operation != "total":
        return apply(operation, *arguments)
    (term,) = arguments
    is_product = type(term) is Symbol and term.operation == "multiply"
    factors = term.arguments if is_product else (term, 1.0)
    return node("dot", IS_POINT, *factors)


def without_lanes(outputs: Sequence[Value]) -> list[Any]:
    """A sweep's outputs as `interpret` takes them, with ones for `IS_POINT`: nothing is masked, and
    sums are dot products."""
    return evaluate(outputs, {IS_POINT: 1.0}, _with_dots)
