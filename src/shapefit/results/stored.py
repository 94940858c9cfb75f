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

_AGREEMENT = 1e-9  # of numbers worked out again; another machine may round them otherwise


def _size(value: Any) -> float:
    if isinstance(value, bool) or float(value) < 0:
        raise ValueError(f"{value!r} is not a number from zero up")
    return float(value)


def _whole(value: Any) -> int:
    if isinstance(value, bool) or not float(value).is_integer():
        raise ValueError(f"{value!r} is not a whole number")
    return int(value)


def _count(value: Any) -> int:
    _size(value)
    return _whole(value)


SCALARS: dict[str, Callable[[Any], Any]] = {
    "rms": _size,
    "n_points": _count,
    "chi2": _size,
    "dof": _whole,
    "threshold": _size,
    "trials": _count,
    "confidence": _size,
    "zone": _size,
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
        "covariance": lambda rows: _covariance_of(rows, size),
        "joint": lambda joint: (str(joint["key"]), _numbers(joint["factor"], (size, -1), math.nan)),
        "contacts": lambda rows: np.array([*map(_count, rows)], np.intp),
        "notes": lambda notes: (notes,) if isinstance(notes, str) else tuple(map(str, notes)),
    }
    members = {"shape": shape, "rms": math.nan}
    for name, read in readers.items():
        if (value := _read(record, name, read)) is not None:
            members[name] = value
    return members


def _read(record: Mapping[str, Any], key: str, read: Callable[[Any], Any]) -> Any:
    """None if the key is missing or null."""
    try:
        return None if record.get(key) is None else read(record[key])
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise FitError(f"the stored fit's {key!r} is damaged: {reason}") from None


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
        shape = model.shape_from(parameters, _read(record, "columns", _count))
        _check_names(shape, parameters)  # a default must not pass for a fitted value
        return shape
    if name not in shape_names():
        raise FitError(
            f"{name!r} is not a built-in shape; if it is a model of your own, pass it as model="
        )
    kind: Any = shape_class(name)
    _check_names(kind, parameters)
    shape = kind(**parameters)
    _read(record, "exact", lambda exact: _restore_digits(shape, exact, parameters))
    return shape


def _check_names(kind: Any, parameters: Mapping[str, Any]) -> None:
    if parameters.keys() != kind.field_kinds.keys():
        wanted, given = (", ".join(map(str, names)) for names in (kind.field_kinds, parameters))
        raise FitError(f"a {kind.name} has the parameters {wanted}, but the stored one has {given}")


def _restore_digits(shape: Any, exact: Any, parameters: Mapping[str, Any]) -> None:
    with np.errstate(all="ignore"):  # what overflows then disagrees
        shape._assign(*(exact[field.lstrip("_")] for field in shape._fields))
        for name, given in parameters.items():
            if not np.allclose(getattr(shape, name), given, _AGREEMENT, _AGREEMENT):
                raise ValueError(f"it gives other {name}; if you changed those, remove it")


def _numbers(values: Any, shape: tuple[int, ...], for_null: float) -> Array:
    numbers = np.array(values, np.float64).reshape(shape)
    return np.where(np.isnan(numbers), for_null, numbers)


def _covariance_of(rows: Any, size: int) -> Array:
    covariance = _numbers(rows, (size, size), math.nan)
    if (covariance.diagonal() < 0).any():
        raise ValueError("a variance is negative")
    return covariance


def _errors_of(shape: Any, errors: Mapping[str, Any]) -> dict[str, Any]:
    sizes = {name: np.shape(getattr(shape, name)) for name in shape.field_kinds}
    arrays = {name: _numbers(errors[name], size, math.inf) for name, size in sizes.items()}
    if any((array < 0).any() for array in arrays.values()):
        raise ValueError("an error is negative")
    return {name: array if array.ndim else float(array) for name, array in arrays.items()}
