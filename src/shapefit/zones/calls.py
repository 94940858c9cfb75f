"""The ways in from Python to `exchange.find_zone` and `ball.find_ball`."""

import functools
from collections.abc import Callable
from typing import Any

from ..jit.calls import caller
from ..jit.compiler import address_of, entry
from ..jit.memory import after, data_of, no_floats
from ..jit.types import ARRAY, FLOATS, INT, INTEGER_ARRAY, TABLE, VOID
from ..solvers.state import CLOUD, Cloud
from .workspace import FIELDS, WORKSPACE, workspace_at

_FIND = INT(WORKSPACE, CLOUD, FLOATS, INT, FLOATS)  # work, cloud, answer, table, options
_call_find = caller(_FIND)


@functools.cache
def finder_address(find: Callable[..., int]) -> int:
    return address_of(find, _FIND)


@entry(INT(INT, TABLE, ARRAY, INT, ARRAY))
def find_one(address: int, points: Any, answer: Any, table: int, options: Any) -> Any:
    work = workspace_at(address)
    cloud = Cloud(data_of(points), no_floats(), no_floats(), points.shape[0], 0)
    return _call_find(work.find, work, cloud, data_of(answer), table, data_of(options))


@entry(VOID(INT, TABLE, INTEGER_ARRAY, ARRAY, INT, ARRAY, INTEGER_ARRAY))
def find_each(
    address: int, points: Any, bounds: Any, answers: Any, table: int, options: Any, outcomes: Any
) -> None:
    """For each run of points from `bounds[g]` to `bounds[g + 1]`. The answers lie end to end."""
    work = workspace_at(address)
    for g in range(outcomes.size):
        start, stop = data_of(bounds)[g], data_of(bounds)[g + 1]
        own = after(data_of(points), start * work.dimension)
        cloud = Cloud(own, no_floats(), no_floats(), stop - start, 0)
        answer = after(data_of(answers), g * (FIELDS + work.size) + start)
        data_of(outcomes)[g] = _call_find(work.find, work, cloud, answer, table, data_of(options))
