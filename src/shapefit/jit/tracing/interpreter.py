"""Evaluate a graph with NumPy. A value is a number that all points share, or an array of theirs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .graph import IS_POINT, Item, Loop, evaluate
from .opaque import Opaque
from .symbols import Value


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
    result = np.sum(*arguments) if operation == "total" else getattr(np, operation)(*arguments)
    return result * 1.0 if result.dtype == np.bool_ else result


def interpret(outputs: Sequence[Value], known: Mapping[Any, Any], count: int) -> list[Any]:
    """The outputs for `count` points, given the numbers of the inputs."""
    with np.errstate(all="ignore"):  # callers look for values that are not finite
        return evaluate(outputs, {**known, IS_POINT: np.ones(count)}, _compute)
