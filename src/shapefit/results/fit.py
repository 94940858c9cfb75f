"""What a fit gives back."""

from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import stored
from .uncertainty import confidence_interval

ShapeType = TypeVar("ShapeType", covariant=True)

_MEMBERS = ("shape", "stderr", "covariance", "inliers", "contacts", "joint", "notes", "_is_piece")


class Joint(NamedTuple):
    """What ties together the errors of fits that share fields.

    Two fits with the same `key` have the cross-covariance `a.factor @ b.factor.T`.
    """

    key: str
    factor: NDArray[np.float64]


def _restore(members: dict[str, Any]) -> "Fit[Any]":
    return Fit(**members)


class Fit(Generic[ShapeType]):
    """A fitted shape, and how well the points fix it. What does not apply is None.

    >>> import shapefit as sf
    >>> fit = sf.fit(sf.Circle, [(5, 0), (3, 4), (0, 5), (-4, 3)])
    >>> round(fit.shape.radius, 9), fit.n_points
    (5.0, 4)
    """

    shape: ShapeType
    """The fitted shape, whose fields are the answer."""
    rms: float
    """The root mean square distance of the points used, by their weights."""
    n_points: int
    """The points used: those with weight and, after `ransac`, the inliers."""
    stderr: dict[str, Any] | None = None
    """Standard errors by field name, each shaped as its field."""
    covariance: NDArray[np.float64] | None = None
    """Over the fields, flattened in order."""
    joint: Joint | None = None
    """After `fit_many(shared=...)`, what `derive` needs to correlate this fit with the others."""
    chi2: float | None = None
    """With `sigma` or `covariance`, the sum of the squared residuals in units of those errors."""
    dof: int | None = None
    """The degrees of freedom: how many more residuals there are than free parameters."""
    inliers: NDArray[np.bool_] | None = None
    """After `ransac`, `detect` or `segment`, whether each point belongs to the shape."""
    threshold: float | None = None
    """The largest distance of an inlier, as given or as found."""
    trials: int | None = None
    """How many samples `ransac` drew."""
    confidence: float | None = None
    """The chance that `ransac` drew a sample free of outliers, if these are the inliers."""
    zone: float | None = None
    """The width of the minimum zone."""
    contacts: NDArray[np.intp] | None = None
    """The rows that touch a minimum zone, or an inscribed or circumscribed shape."""
    notes: tuple[str, ...] = ()
    """Plain sentences on why to trust the result less."""
    _is_piece = False  # a stretch of an ordered contour, so that none of its inliers is a stray

    def __init__(self, shape: ShapeType, rms: float, n_points: int, **others: Any) -> None:
        self.__dict__.update(shape=shape, rms=rms, n_points=n_points, **others)

    def interval(self, name: str, level: float = 0.95) -> tuple[Any, Any]:
        """The confidence interval `(low, high)` of a field, each shaped as the field.

        >>> import shapefit as sf
        >>> fit = sf.fit(sf.Circle, [(5, 0), (0, 5), (-5, 0), (0, -5)], sigma=0.2)
        >>> [round(end, 2) for end in fit.interval("radius")]
        [4.8, 5.2]
        """
        return confidence_interval(self, name, level)

    def _inlier_rows(self) -> tuple[NDArray[np.intp], int] | None:
        """The rows of the inliers, rising, and the number of all rows."""
        if self.inliers is None:
            return None
        mask = np.asarray(self.inliers)  # it may be Dask's
        return np.flatnonzero(mask), len(mask)

    def _residuals(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """The points' distances as the fit measured them."""
        return np.asarray(self.shape.distance(points))  # type: ignore[attr-defined]

    def _add_note(self, sentence: str) -> None:
        self.notes = (*self.notes, sentence)

    def to_dict(self) -> dict[str, Any]:
        """The result in plain JSON types, without the inlier mask."""
        return stored.record_of(self)

    @staticmethod
    def from_dict(record: Mapping[str, Any], model: Any = None) -> "Fit[Any]":
        """The fit that `to_dict` or `--format json` wrote, in this release or an earlier one.

        The fit of a model of your own needs that `model` again.

        >>> import shapefit as sf
        >>> fit = sf.fit(sf.Circle, [(5, 0), (3, 4), (0, 5), (-4, 3)])
        >>> sf.Fit.from_dict(fit.to_dict()).shape == fit.shape
        True
        """
        members = stored.members_of(record, model)
        if "joint" in members:
            members["joint"] = Joint(*members["joint"])
        return Fit(**members)

    def __repr__(self) -> str:
        shown = [name for name in stored.SCALARS if getattr(self, name) is not None]
        shown += ["notes"] * bool(self.notes)
        return f"Fit({self.shape!r}, {', '.join(f'{n}={getattr(self, n)!r}' for n in shown)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, ({name: getattr(self, name) for name in (*_MEMBERS, *stored.SCALARS)},)
