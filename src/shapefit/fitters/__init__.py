"""One interface over the kinds of model, so that each verb is written once."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from ..catalog import shape_class
from ..errors import FitError
from ..shapes._shape import MOST_COLUMNS, Shape, ShapeSpec, spec_of
from .base import Fitter
from .compiled import CompiledFitter
from .custom import CustomFitter, CustomModel
from .wide import WideLineFitter

_MOST_REMEMBERED = 256  # a loop that fixes a new value each time must not fill the memory


def _is_formula(model: Any) -> bool:
    """A `Model` or an `ImplicitModel`, whose code is imported only where there is one."""
    return hasattr(type(model), "_spec_for")


def resolve(model: Any, *, custom: bool = False) -> Any:
    """The model, with its `name`, `dimension` and `timed`. `custom` admits users' own objects."""
    if isinstance(model, str):
        return shape_class(model)
    if _is_formula(model) or (isinstance(model, type) and issubclass(model, Shape)):
        return model
    if isinstance(model, Shape):
        raise TypeError(f"pass the class {type(model).__name__}; give a shape to refine as start=")
    if custom and all(hasattr(model, name) for name in ("min_points", "fit", "distance")):
        return CustomModel(model)
    own = ", or an object with min_points, fit and distance" if custom else ""
    raise TypeError(
        f"a model is a shape class, its name, a Model or an ImplicitModel{own}, not {model!r:.60}"
    )


@functools.lru_cache(_MOST_REMEMBERED)
def _remembered(
    kind: Callable[..., CompiledFitter], spec: ShapeSpec, method: str | None, fixed: tuple[Any, ...]
) -> CompiledFitter:
    return kind(spec, method, dict(fixed))


def _compiled(
    kind: Callable[..., CompiledFitter],
    spec: ShapeSpec,
    method: str | None,
    fixed: Mapping[str, Any],
) -> CompiledFitter:
    if isinstance(method, str | None) and all(type(v) in (int, float) for v in fixed.values()):
        return _remembered(kind, spec, method, tuple(fixed.items()))
    return kind(spec, method, dict(fixed))


def fitter_for(
    model: Any, columns: int, method: str | None = None, fixed: Mapping[str, Any] | None = None
) -> Fitter:
    """The fitter of a resolved model, for points with this many columns."""
    if fixed is not None and not isinstance(fixed, Mapping):
        raise TypeError(
            f"fixed maps field names to values, as {{'radius': 11.0}}, not {fixed!r:.60}"
        )
    if isinstance(method, str) and (method, model.name) == ("geometric", "conic"):
        from .conic import GeometricConicFitter

        return _compiled(GeometricConicFitter, spec_of(model, columns), method, fixed or {})
    if isinstance(model, type) and (columns <= MOST_COLUMNS or fixed or model.timed):  # type: ignore[attr-defined]
        return _compiled(CompiledFitter, spec_of(model, columns), method, fixed or {})
    if _is_formula(model):
        from .equation import EquationFitter
        from .formula import FormulaFitter

        kind = EquationFitter if model.is_linear else FormulaFitter
        return _compiled(kind, model._spec_for(columns), method, fixed or {})
    if fixed:
        raise FitError(f"{model.name} has no fields that can be fixed")
    if isinstance(model, CustomModel):
        return CustomFitter(model, columns, method)
    return WideLineFitter(model, columns, method)
