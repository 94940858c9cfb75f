"""Minimise the sum of min(distance², threshold²) over all the points.

Each pass chooses its inliers anew, so this reaches in a few passes what alternating whole fits
and selections takes several times as many to reach.
"""

from typing import Any

from numba import types

from .compiler import entry
from .frames import to_local, to_world
from .memory import ARRAY, INT, TABLE, after, data_of, floats_at, scratch, scratch_matrix
from .state import REQUEST_SIZE, Cloud, Problem, call_refine, plan_at

_ITERATIONS = 30


@entry(types.none(INT, TABLE, INT, ARRAY, ARRAY, INT, ARRAY))
def refine_truncated(
    address: int, points: Any, remote: int, frame: Any, request: Any, freedom: int, fields: Any
) -> None:
    """Improve the fields in place, with a plan that has "truncated_equations"."""
    plan, placing = plan_at(address), data_of(frame)
    held, local = scratch(plan.size), scratch(plan.size)
    to_local(plan, placing, after(data_of(request), REQUEST_SIZE), held)
    to_local(plan, placing, data_of(fields), local)
    cloud = Cloud(data_of(points), floats_at(0), floats_at(0), points.shape[0], remote)
    gram = scratch_matrix(plan.freedom + 1, plan.freedom + 1)
    call_refine(plan.refine, Problem(plan, cloud, placing, held, freedom), local, gram, _ITERATIONS)
    to_world(plan, placing, local, data_of(fields))
