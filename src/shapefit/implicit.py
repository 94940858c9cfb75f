"""Models of the user's own: any equation that is linear in its coefficients."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .data.arrays import Array, as_point_or_points, real_array
from .errors import FitError
from .kernels.fields import Kind
from .shapes._level_set import nearest_points

MOST_FEATURES = 100  # the solver keeps its matrices on the stack
_BLOCK = 8192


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
    symmetric: Array = (c + c.T) / 2
    return symmetric


def difference_steps(columns: Array) -> Array:
    """Steps for central differences that balance truncation against the rounding of a square."""
    low, high = columns.min(axis=1), columns.max(axis=1)
    sizes = np.maximum(-low, high)
    extents = np.where(high > low, high - low, sizes + (sizes == 0))
    steps: Array = extents * np.cbrt(2.0**-52 * (1 + sizes / extents) ** 2)
    return steps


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

    def __repr__(self) -> str:
        return f"ImplicitModel({getattr(self.features, '__name__', self.features)})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ImplicitModel):
            return NotImplemented
        same_features = self.features == other.features
        return same_features and np.array_equal(self.constraint, other.constraint)  # type: ignore[arg-type]

    def __hash__(self) -> int:
        return id(type(self))

    def design(self, columns: Array) -> Array:
        """The features, one a row, of points given one coordinate a row."""
        with np.errstate(all="ignore"):  # callers report values that are not finite
            values = self.features(*columns.copy())
        try:
            design = np.empty((len(values), columns.shape[1]))
            for row, value in zip(design, values, strict=True):
                np.copyto(row, value, "same_kind")
        except (TypeError, ValueError) as error:
            raise FitError(
                f"features must return a sequence of real arrays, one value a point, "
                f"or constants: {error}"
            ) from None
        return design

    def gradients(self, columns: Array, steps: Array) -> Iterator[Array]:
        """The features' derivatives by each coordinate; one-sided at the edge of their domain."""
        for step in np.diag(steps)[:, :, None]:
            ahead, behind = self.design(columns + step), self.design(columns - step)
            slope = ahead - behind
            slope *= 0.5 / step.sum()
            if not np.isfinite(slope).all():
                here = self.design(columns)
                sided = np.where(np.isfinite(ahead), ahead - here, here - behind) / step.sum()
                slope = np.nan_to_num(
                    np.where(np.isfinite(slope), slope, sided), posinf=0, neginf=0
                )
            yield slope

    def constraint_for(self, columns: int) -> Array:
        """C, checked against the number of features."""
        count = len(self.design(np.ones((columns, 1))))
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


@dataclasses.dataclass(frozen=True, eq=False)
class ImplicitShape:
    """A fitted `ImplicitModel`. Its first coefficient that is not negligible is positive."""

    name: ClassVar[str] = "implicit"
    field_kinds: ClassVar[dict[str, Kind]] = {"coefficients": Kind.NUMBERS}
    timed: ClassVar[bool] = False
    signed: ClassVar[bool] = True

    model: ImplicitModel
    coefficients: Array
    _steps: Array = dataclasses.field(repr=False)

    def __post_init__(self) -> None:
        self.coefficients.setflags(write=False)

    @property
    def dimension(self) -> int:
        return len(self._steps)

    def _by_blocks(self, points: ArrayLike, function: Callable[[Array], Array]) -> Array:
        table, is_single = as_point_or_points(points, self.dimension, self.model.name)
        blocks = (
            table[i : i + _BLOCK].astype(np.float64) for i in range(0, len(table) or 1, _BLOCK)
        )
        values = np.concatenate([function(block) for block in blocks])
        return values[0] if is_single else values

    def _measure(self, points: Array) -> tuple[Array, Array]:
        columns = np.ascontiguousarray(points.T)
        with np.errstate(all="ignore"):
            slopes = self.model.gradients(columns, self._steps)
            gradient = np.array([self.coefficients @ slope for slope in slopes])
            length = np.linalg.norm(gradient, axis=0)
            return self.coefficients @ self.model.design(columns) / length, (gradient / length).T

    def algebraic_error(self, points: ArrayLike) -> Array:
        """|features·a| for each point."""
        return self._by_blocks(points, lambda p: abs(self.coefficients @ self.model.design(p.T)))

    def distance(self, points: ArrayLike) -> Array:
        """The first-order distance f / |∇f| of each point."""
        return self._by_blocks(points, lambda block: self._measure(block)[0])

    def project(self, points: ArrayLike) -> Array:
        """The nearest point of the shape to each point."""
        return self._by_blocks(points, lambda block: nearest_points(self._measure, block))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ImplicitShape):
            return NotImplemented
        return self.model == other.model and np.array_equal(self.coefficients, other.coefficients)

    def __hash__(self) -> int:
        return hash(tuple(self.coefficients.tolist()))
