"""Local frames, in which the points lie near the origin and spread about one unit.

A frame is an origin and a scale for each column, then the unit of weight. Scales are powers
of two, so scaling rounds nothing.
"""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats, after, bits_of, float_from_bits
from .fields import Kind
from .state import FunctionTable

POSITION, DIRECTION, LENGTH, ANGLE, TIME, VELOCITY, NUMBERS, AXES = map(int, Kind)

_EXPONENT = 0x7FF0_0000_0000_0000  # its bits in a float


@inlined
def power_of_two(value: float) -> float:
    """The largest power of two that is at most `value`; one if that is zero."""
    power: float = float_from_bits(bits_of(value) & _EXPONENT)
    return power if power > 0 else 1.0


@inlined
def placement(model: FunctionTable, frame: Floats, i: int) -> tuple[float, float]:
    """The offset and unit of number i of the fields."""
    kind, scale = model.kinds[i], after(frame, model.dimension)
    if kind == POSITION:
        return frame[model.axes[i]], scale[0]
    if kind == TIME:
        return frame[model.spatial], scale[model.spatial]
    if kind == VELOCITY:
        return 0.0, scale[0] / scale[model.spatial]
    return 0.0, scale[0] if kind == LENGTH else 1.0


@compiled
def to_local(model: FunctionTable, frame: Floats, fields: Floats, out: Floats) -> None:
    for i in range(model.size):
        offset, unit = placement(model, frame, i)
        out[i] = (fields[i] - offset) / unit


@compiled
def to_world(model: FunctionTable, frame: Floats, fields: Floats, out: Floats) -> None:
    for i in range(model.size):
        offset, unit = placement(model, frame, i)
        out[i] = offset + fields[i] * unit


@inlined
def magnitude(fields: Floats, size: int) -> float:
    """The largest number in the fields, and at least one; NaN if any is."""
    largest = 1.0
    for i in range(size):
        largest = largest if abs(fields[i]) <= largest or math.isnan(largest) else abs(fields[i])
    return largest
