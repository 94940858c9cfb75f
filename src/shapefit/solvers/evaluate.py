"""Ways in from Python to a shape's single routines."""

from typing import Any

from ..jit.compiler import entry
from ..jit.memory import data_of, no_floats, scratch
from ..jit.scalars import larger
from ..jit.types import ARRAY, INT, TABLE, VOID
from .frames import LENGTH, POSITION, TIME, power_of_two, to_local
from .scatter import set_identity
from .state import Cloud, call_convert, call_pass, function_table_at

_SAFE = 1e100  # squares and their sums overflow only at scales beyond it, or below its inverse


@entry(VOID(INT, TABLE, ARRAY, TABLE, ARRAY, ARRAY, ARRAY))
def run_pass(
    routine: int, points: Any, weights: Any, errors: Any, frame: Any, state: Any, out: Any
) -> None:
    cloud = Cloud(data_of(points), data_of(weights), data_of(errors), points.shape[0], 0)
    call_pass(routine, cloud, data_of(frame), data_of(state), data_of(out))


@entry(VOID(INT, INT, TABLE, ARRAY, ARRAY))
def measure_points(address: int, routine: int, points: Any, fields: Any, out: Any) -> None:
    """Run a `measure_pass` for fields in the user's coordinates, in a frame at the shape."""
    model, values = function_table_at(address), data_of(fields)
    d, length, farthest = model.dimension, 0.0, 0.0
    frame, local = scratch(2 * d + 1), scratch(model.size)
    set_identity(frame, d)
    for i in range(model.size):
        kind = model.kinds[i]
        if kind == POSITION:
            frame[model.axes[i]], farthest = values[i], larger(farthest, abs(values[i]))
        elif kind == TIME:
            frame[model.spatial] = values[i]
        elif kind == LENGTH:
            length = larger(length, values[i])
    scale = length if length > 0 else farthest if not 1 / _SAFE < farthest < _SAFE else 1.0
    for axis in range(model.spatial):
        frame[d + axis] = power_of_two(scale)
    to_local(model, frame, values, local)
    cloud = Cloud(data_of(points), no_floats(), no_floats(), points.shape[0], 0)
    call_pass(routine, cloud, frame, local, data_of(out))


@entry(INT(INT, ARRAY, ARRAY))
def convert_coefficients(routine: int, coefficients: Any, out: Any) -> Any:
    return call_convert(routine, data_of(coefficients), data_of(out))
