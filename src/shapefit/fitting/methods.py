"""Choose between least squares and the methods that the worst points decide."""

from collections.abc import Mapping
from typing import Any

from ..errors import FitError
from ..fitters import fitter_for
from ..fitters.base import Fitter, choose_method
from ..fitters.zone_methods import ZONE_METHODS
from ..shapes._shape import Shape


def fitter_with(
    model: Any, columns: int, method: str | None, fixed: Mapping[str, Any] | None
) -> Fitter:
    """As `fitter_for`, but the method may also be one of `ZONE_METHODS`."""
    is_shape = isinstance(model, type) and issubclass(model, Shape)
    if not isinstance(method, str) or method not in ZONE_METHODS:
        if is_shape:  # a wrong name gets every choice
            zones = (name for name, shapes in ZONE_METHODS.items() if model.name in shapes)
            choose_method(model.name, method, (*model._methods, *zones))
        return fitter_for(model, columns, method, fixed)
    if not is_shape or model.name not in ZONE_METHODS[method]:
        raise FitError(
            f"{model.name} has no method {method!r}; it is for {', '.join(ZONE_METHODS[method])}"
        )
    spec = fitter_for(model, columns, None, fixed).spec
    if spec is None:
        raise FitError(f"the {method} method cannot take points of {columns} columns")
    from ..zones.fitter import zone_fitter  # a least-squares fit does not pay for this import

    return zone_fitter(spec, method, dict(fixed or {}))
