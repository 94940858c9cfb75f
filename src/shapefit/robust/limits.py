"""The `limits` option: read it, and test a shape against it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.arrays import Array, real_array
from ..errors import FitError
from ..jit.compiler import compiled, entry
from ..jit.memory import Floats, after, data_of, scratch
from ..jit.types import ARRAY, BOOL, INT
from ..shapes._fields import Direction, Field
from ..shapes._shape import ShapeSpec
from ..solvers.fields import Kind
from ..solvers.frames import ANGLE, DIRECTION, to_world
from ..solvers.state import FunctionTable, call_canonicalize, function_table_at, open_result


def limitable(spec: ShapeSpec) -> dict[str, Field[Any]]:
    """Not a point that may slide along the shape, nor a field with no order."""
    return {
        name: field
        for name, field in spec.kind._fields.items()
        if name in spec.kind.field_kinds
        and field.kind not in (Kind.AXES, Kind.TIME)
        and not (
            field.kind == Kind.POSITION and (getattr(field, "slides", False) or spec.kind.timed)
        )
    }


def _bound(value: Any, missing: float) -> Any:
    return missing if value is None else real_array(value, "a limit")


def parse_limits(spec: ShapeSpec, limits: Mapping[str, Any]) -> Array:
    """The lows and then the highs, as `_within_limits` reads them."""
    fields = limitable(spec)
    low, high = np.full(spec.size, -np.inf), np.full(spec.size, np.inf)
    turns = spec.compiled_model.kinds == Kind.DIRECTION
    low[turns], high[turns] = 0, -2
    for name, pair in limits.items():
        if name not in fields:
            raise FitError(
                f"{spec.kind.name} has no limit {name!r}; it has {', '.join(fields) or 'none'}"
            )
        field, place = fields[name], spec.places[name]
        form = "(axis, largest angle)" if isinstance(field, Direction) else "(low, high)"
        try:
            first, second = pair
            if isinstance(field, Direction):
                low[place], is_valid = field.parse(first, spec.spatial), 0 <= second <= math.pi
                high[place][:2] = math.cos(second) - 1e-15, field.oriented
            else:
                low[place], high[place] = _bound(first, -np.inf), _bound(second, np.inf)
                is_valid = (low[place] <= high[place]).all()
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise FitError(
                f"the limit of {name} must be {form}, with angles in radians, not {pair!r}"
            )
    return np.concatenate([low, high])


@compiled
def _within_limits(model: FunctionTable, fields: Floats, limits: Floats) -> bool:
    """For a direction, the lows hold an axis; the highs a least cosine, then if its sign counts."""
    kinds, axes, high = model.kinds, model.axes, after(limits, model.size)
    for i in range(model.size):
        value = fields[i]
        if kinds[i] == DIRECTION:
            if axes[i] == 0:
                cosine = 0.0
                for j in range(i, i + model.spatial):
                    cosine += fields[j] * limits[j]
                if (cosine if high[i + 1] > 0 else abs(cosine)) < high[i]:
                    return False
        elif kinds[i] == ANGLE and limits[i] > -math.inf:
            if (value - limits[i]) % math.pi > high[i] - limits[i]:
                return False
        elif value < limits[i] or value > high[i]:
            return False
    return True


def check_limits(
    address: int, frame: Floats, shape: Floats, limits: Floats, result: Floats
) -> bool:
    """For a shape in a local frame. `result` is room to work."""
    model = function_table_at(address)
    fields = scratch(model.size)
    call_canonicalize(model.canonicalize, shape, open_result(model, result), fields)
    to_world(model, frame, fields, fields)
    return _within_limits(model, fields, limits)


def is_within(shape: Any, limits: Mapping[str, Any]) -> bool:
    table, bounds = shape._spec.compiled_model.link(()), parse_limits(shape._spec, limits)
    return bool(respects_limits.run(table, shape._values, bounds))


@entry(BOOL(INT, ARRAY, ARRAY))
def respects_limits(address: int, fields: Any, limits: Any) -> bool:
    return _within_limits(function_table_at(address), data_of(fields), data_of(limits))
