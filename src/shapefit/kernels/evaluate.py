"""Ways in from Python to a shape's single routines."""

from typing import Any

from numba import types

from .compiler import entry
from .frames import LENGTH, POSITION, TIME, power_of_two, to_local
from .memory import (
    ARRAY,
    INT,
    TABLE,
    data_of,
    floats_at,
    integers_at,
    scratch,
)
from .scalars import larger
from .scatter import set_identity
from .state import Cloud, call_convert, call_pass, plan_at


@entry(types.none(INT, TABLE, ARRAY, TABLE, ARRAY, ARRAY, ARRAY))
def run_pass(
    routine: int, points: Any, weights: Any, extra: Any, frame: Any, state: Any, out: Any
) -> None:
    cloud = Cloud(data_of(points), data_of(weights), data_of(extra), points.shape[0], 0)
    call_pass(routine, cloud, data_of(frame), data_of(state), data_of(out))


@entry(types.none(INT, INT, TABLE, ARRAY, ARRAY))
def measure_points(address: int, routine: int, points: Any, fields: Any, out: Any) -> None:
    """Run a `measure_pass` for fields in the user's coordinates, in a frame at the shape."""
    plan, values = plan_at(address), data_of(fields)
    d, length, farthest = plan.dimension, 0.0, 0.0
    frame, local = scratch(2 * d + 1), scratch(plan.size)
    set_identity(frame, d)
    for i in range(plan.size):
        kind = integers_at(plan.kinds)[i]
        if kind == POSITION:
            frame[integers_at(plan.axes)[i]], farthest = values[i], larger(farthest, abs(values[i]))
        elif kind == TIME:
            frame[plan.spatial] = values[i]
        elif kind == LENGTH:
            length = larger(length, values[i])
    # Squares overflow only at scales far from one.
    scale = length if length > 0 else farthest if not 1e-100 < farthest < 1e100 else 1.0
    for axis in range(plan.spatial):
        frame[d + axis] = power_of_two(scale)
    to_local(plan, frame, values, local)
    cloud = Cloud(data_of(points), floats_at(0), floats_at(0), points.shape[0], 0)
    call_pass(routine, cloud, frame, local, data_of(out))


@entry(INT(INT, ARRAY, ARRAY))
def convert_coefficients(routine: int, coefficients: Any, out: Any) -> Any:
    return call_convert(routine, data_of(coefficients), data_of(out))
