"""Read the `fixed` option."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..errors import FitError
from ..shapes._shape import ShapeSpec
from ..solvers.fields import Kind


def parse_fixed(spec: ShapeSpec, fixed: Mapping[str, Any]) -> tuple[Array, int]:
    """The held numbers, NaN where free, and the degrees of freedom that remain."""
    kind, freedom = spec.kind, spec.compiled_model.freedom
    fixed_values = np.full(spec.size, np.nan)
    try:
        for name, value in fixed.items():
            if name not in kind._fields:
                raise FitError(f"there is no field {name!r}")
            field = kind._fields[name]
            fixed_values[spec.places[name]] = field.parse(value, spec.spatial)
            freedom -= field.freedom(spec.spatial)
        kinds = {kind.field_kinds[name] for name in fixed}
        if kind.timed and Kind.POSITION in kinds and Kind.TIME not in kinds:
            raise FitError("a held point needs its time held too")
    except FitError as error:
        raise FitError(f"{error}; {kind.name} can hold {', '.join(kind._fields)}") from None
    return fixed_values, freedom
