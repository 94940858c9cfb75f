"""What a fit gives back."""

import math
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

ShapeType = TypeVar("ShapeType", covariant=True)

_SCALARS = ("rms", "n_points", "chi2", "dof", "threshold", "trials", "confidence")
_MEMBERS = ("shape", "stderr", "covariance", "inliers", "notes", *_SCALARS)
_NUMPY, _ATOMS = (np.ndarray, np.generic), (int, str)


def _plain(value: Any) -> Any:
    """As strict JSON allows."""
    if isinstance(value, _NUMPY):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, _ATOMS):
        return value
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | tuple) else repr(value)


def _restore(members: dict[str, Any]) -> "Fit[Any]":
    return Fit(**members)


class Fit(Generic[ShapeType]):
    """A fitted shape, and how well the points fix it. What does not apply is None."""

    shape: ShapeType
    rms: float
    """The root mean square distance of the points used, by their weights."""
    n_points: int
    """The points used: those with weight and, after `ransac`, the inliers."""
    stderr: dict[str, Any] | None = None
    """Standard errors by field name, each shaped as its field."""
    covariance: NDArray[np.float64] | None = None
    """Over the fields, flattened in order."""
    chi2: float | None = None
    dof: int | None = None
    inliers: NDArray[np.bool_] | None = None
    threshold: float | None = None
    trials: int | None = None
    confidence: float | None = None
    """The chance that `ransac` drew a sample free of outliers, if these are the inliers."""
    notes: tuple[str, ...] = ()
    """Plain sentences on why to trust the result less."""

    def __init__(self, shape: ShapeType, rms: float, n_points: int, **others: Any) -> None:
        self.__dict__.update(shape=shape, rms=rms, n_points=n_points, **others)

    def to_dict(self) -> dict[str, Any]:
        """The result in plain JSON types, without the inlier mask."""
        shape: Any = self.shape
        names = getattr(shape, "field_kinds", None)
        members = {
            "shape": shape.name if names else type(shape).__name__,
            "parameters": {name: getattr(shape, name) for name in names} if names else shape,
            "stderr": self.stderr,
            **{name: getattr(self, name) for name in (*_SCALARS, "notes")},
        }
        return {name: _plain(value) for name, value in members.items()}

    def __repr__(self) -> str:
        shown = [name for name in _SCALARS if getattr(self, name) is not None]
        shown += ["notes"] * bool(self.notes)
        return f"Fit({self.shape!r}, {', '.join(f'{n}={getattr(self, n)!r}' for n in shown)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, ({name: getattr(self, name) for name in _MEMBERS},)
