"""A fit as JSON. Users keep these files: keys may be added, but none may change its meaning.

docs/results.md describes the format, and tests/data/stored holds what earlier releases wrote.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..catalog import shape_class, shape_names
from ..data.arrays import Array
from ..errors import FitError
from ..shapes._shape import Shape

SCALARS: dict[str, Callable[[Any], Any]] = {
    "rms": float,
    "n_points": int,
    "chi2": float,
    "dof": int,
    "threshold": float,
    "trials": int,
    "confidence": float,
    "zone": float,
}
_NUMPY, _ATOMS = (np.ndarray, np.generic), (int, str)


def _plain(value: Any) -> Any:
    """As strict JSON allows: a number that is not finite becomes None."""
    if isinstance(value, _NUMPY):
        if value.dtype.kind == "f" and np.isfinite(value).all():
            return value.tolist()
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, _ATOMS):
        return value
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | tuple) else repr(value)


def record_of(fit: Any) -> dict[str, Any]:
    shape = fit.shape
    names = getattr(shape, "field_kinds", None)  # a user's own object has none
    record = {
        "shape": shape.name if names else type(shape).__name__,
        "parameters": {name: getattr(shape, name) for name in names} if names else shape,
        **{name: getattr(fit, name) for name in ("stderr", *SCALARS, "contacts", "notes")},
        "covariance": fit.covariance,
    }
    if isinstance(shape, Shape) and shape._fields.keys() != shape.field_kinds.keys():
        # At map coordinates a conic's public coefficients have lost digits that it still has.
        record["exact"] = {name.lstrip("_"): getattr(shape, name) for name in shape._fields}
    if names and hasattr(shape, "model"):  # a formula may take any number
        record["columns"] = shape.dimension
    if fit.joint is not None:
        record["joint"] = dict(zip(("key", "factor"), fit.joint, strict=True))
    return {name: _plain(value) for name, value in record.items()}


def members_of(record: Mapping[str, Any], model: Any) -> dict[str, Any]:
    """The members of the `Fit` in a record. Keys that are not known are passed over."""
    _check_is_fit(record)
    shape = _shape_of(record, model)
    size = sum(np.size(getattr(shape, name)) for name in shape.field_kinds)
    readers: dict[str, Callable[[Any], Any]] = SCALARS | {
        "stderr": lambda errors: _errors_of(shape, errors),
        "covariance": lambda rows: _numbers(rows, (size, size), math.nan),
        "joint": lambda joint: (str(joint["key"]), _numbers(joint["factor"], (size, -1), math.nan)),
        "contacts": lambda rows: np.array(rows, np.intp),
        "notes": lambda notes: (notes,) if isinstance(notes, str) else tuple(map(str, notes)),
    }
    members = {"shape": shape, "rms": math.nan}
    for name, read in readers.items():
        try:
            if record.get(name) is not None:
                members[name] = read(record[name])
        except (TypeError, ValueError, KeyError, OverflowError) as error:
            raise FitError(f"the stored fit's {name!r} is damaged: {error}") from None
    return members


def _check_is_fit(record: Any) -> None:
    if isinstance(record, list):
        raise FitError("this is a list of fits; read each: [Fit.from_dict(d) for d in records]")
    if not isinstance(record, Mapping):
        kind = type(record).__name__
        raise FitError(f"from_dict takes a dict, such as json.load gives, not a {kind}")
    if "shape" not in record and "status" in record:
        raise FitError(f"group {record.get('label')!r} has no fit: {record['status']}")
    for key in ("shape", "parameters", "n_points"):
        if record.get(key) is None:
            raise FitError(f"this is not a stored fit: it has no {key!r}")


def _shape_of(record: Mapping[str, Any], model: Any) -> Any:
    name, parameters = record["shape"], record["parameters"]
    if not isinstance(parameters, Mapping):
        raise FitError(f"the stored {name!r} holds no parameters by name, so it cannot be rebuilt")
    if hasattr(model, "shape_from"):
        return model.shape_from(parameters, record.get("columns"))
    if name not in shape_names():
        raise FitError(
            f"{name!r} is not a built-in shape; if it is a model of your own, pass it as model="
        )
    kind: Any = shape_class(name)
    if parameters.keys() != kind.field_kinds.keys():
        wanted, given = (", ".join(map(str, names)) for names in (kind.field_kinds, parameters))
        raise FitError(f"a {name} has the parameters {wanted}, but the stored one has {given}")
    shape, exact = kind(**parameters), record.get("exact")
    if isinstance(exact, Mapping):
        shape._assign(*(exact.get(field.lstrip("_")) for field in kind._fields))
    return shape


def _numbers(values: Any, shape: tuple[int, ...], for_null: float) -> Array:
    numbers = np.array(values, np.float64).reshape(shape)
    return np.where(np.isnan(numbers), for_null, numbers)


def _errors_of(shape: Any, errors: Mapping[str, Any]) -> dict[str, Any]:
    sizes = {name: np.shape(getattr(shape, name)) for name in shape.field_kinds}
    arrays = {name: _numbers(errors[name], size, math.inf) for name, size in sizes.items()}
    return {name: array if array.ndim else float(array) for name, array in arrays.items()}
