"""The user's features and constraint: checked, and evaluated."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array, real_array, slices
from ..errors import FitError
from .stencil import spread_stencil

MOST_FEATURES = 100  # the solver keeps its matrices on the stack
_STENCIL = 12_288  # so many values of each feature stay in the cache
NO_STEPS = np.empty(0)


def blocks_of(points: Array) -> list[slice]:
    """The parts in which to evaluate features."""
    return slices(len(points), max(_STENCIL // (2 * points.shape[1] + 1), 16))


def _arity(features: Callable[..., Any]) -> int | None:
    """The number of coordinates that the function takes; None if it may take several."""
    try:
        parameters = inspect.signature(features).parameters.values()
    except ValueError:
        return None
    if any(p.kind == p.VAR_POSITIONAL for p in parameters):
        return None
    return sum(p.default is p.empty and p.kind < p.KEYWORD_ONLY for p in parameters) or None


def _checked_constraint(constraint: ArrayLike) -> Array:
    c = real_array(constraint, "the constraint").astype(np.float64)
    if c.ndim != 2 or c.shape[0] != c.shape[1] or c.size == 0:
        raise FitError(f"the constraint must be a square matrix, not of shape {c.shape}")
    if not np.isfinite(c).all():
        raise FitError("the constraint must be finite")
    if abs(c - c.T).max() > 1e-12 * abs(c).max():
        raise FitError("the constraint must be symmetric; (C + C.T) / 2 states the same condition")
    if np.linalg.eigvalsh(c)[-1] <= 1e-15 * abs(c).max():
        raise FitError("no vector satisfies the constraint aᵀCa = 1: C has no positive eigenvalue")
    symmetric: Array = np.ascontiguousarray((c + c.T) / 2)
    return symmetric


class ImplicitModel:
    """The model features(x, y, ...)·a = 0, fitted by minimising its squares under aᵀCa = 1.

    `features` takes one array a coordinate and returns a sequence of arrays or constants.
    `constraint` is C, the identity by default.

    >>> import shapefit as sf
    >>> parabola = sf.ImplicitModel(lambda x, y: (x * x, y, 1))
    >>> a = sf.fit(parabola, [(0, 1), (1, 3), (2, 9), (3, 19)]).shape.coefficients
    >>> (a / -a[1]).round(9).tolist()
    [2.0, -1.0, 1.0]
    """

    name, timed = "implicit model", False

    def __init__(
        self, features: Callable[..., Sequence[ArrayLike]], constraint: ArrayLike | None = None
    ) -> None:
        if not callable(features):
            raise TypeError("features must be a function of the coordinates")
        self.features, self.dimension = features, _arity(features)
        self.constraint = None if constraint is None else _checked_constraint(constraint)
        self._counts: dict[int, int] = {}  # of the features, by the number of columns

    def __repr__(self) -> str:
        return f"ImplicitModel({getattr(self.features, '__name__', self.features)})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ImplicitModel):
            return NotImplemented
        same_features = self.features == other.features
        return same_features and np.array_equal(self.constraint, other.constraint)  # type: ignore[arg-type]

    def __hash__(self) -> int:
        return id(type(self))

    def design(self, points: Array, steps: Array) -> Array:
        """The features, one a row, on the stencil of these points. With no steps, on them alone."""
        stencil = np.empty((points.shape[1], (2 * len(steps) + 1) * len(points)))
        spread_stencil.run(points, steps, stencil)
        with np.errstate(all="ignore"):  # callers report values that are not finite
            values = self.features(*stencil)
        try:
            design = np.empty((len(values), stencil.shape[1]))
            for k, value in enumerate(values):
                np.copyto(design[k], value, "same_kind")
        except (TypeError, ValueError) as error:
            raise FitError(
                f"features must return a sequence of real arrays, one value a point, "
                f"or constants: {error}"
            ) from None
        if self._counts.setdefault(points.shape[1], len(design)) != len(design):
            raise FitError("features must return the same number of arrays on every call")
        return design

    def constraint_for(self, columns: int) -> Array:
        """C, checked against the number of features."""
        if columns not in self._counts:
            self.design(np.ones((1, columns)), NO_STEPS)
        count = self._counts[columns]
        if not 2 <= count <= MOST_FEATURES:
            raise FitError(f"a model takes 2 to {MOST_FEATURES} features, but this has {count}")
        if self.constraint is None:
            return np.eye(count)
        if len(self.constraint) != count:
            raise FitError(
                f"the constraint has the wrong size: {count} features need a {count}×{count} "
                f"matrix, not one of shape {self.constraint.shape}"
            )
        return self.constraint
