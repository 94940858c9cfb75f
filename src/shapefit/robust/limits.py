"""Read the `limits` option."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.arrays import Array, real_array
from ..errors import FitError
from ..shapes._fields import Direction, Field
from ..shapes._shape import ShapeSpec
from ..solvers.fields import Kind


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
    """The lows and then the highs, as `kernels.hypotheses.within_limits` reads them."""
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
