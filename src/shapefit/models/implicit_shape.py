"""A fitted equation, and distances from it."""

import dataclasses
from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array, as_doubles, as_point_or_points
from ..errors import FitError
from ..solvers.fields import Kind
from .implicit import NO_STEPS, ImplicitModel, blocks_of
from .level_set import move_feet
from .stencil import first_order

_ROUNDS = 400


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

    def _by_blocks(
        self, points: ArrayLike, function: Callable[[Array], Array], *columns: int
    ) -> Array:
        table, is_single = as_point_or_points(points, self.dimension, self.model.name)
        out = np.empty((len(table), *columns))
        for rows in blocks_of(table):
            out[rows] = function(as_doubles(table[rows]))
        return out[0] if is_single else out

    def _first_order(self, points: Array) -> Array:
        out = np.empty((self.dimension + 2, len(points)))
        first_order.run(self.model.design(points, self._steps), self._steps, self.coefficients, out)
        return out

    def _nearest(self, points: Array) -> Array:
        feet, momenta = points.copy(), np.zeros((len(points), self.dimension + 1))
        rows = np.flatnonzero(np.isfinite(points @ np.zeros(self.dimension)))
        for _ in range(_ROUNDS):
            if len(rows) == 0:
                return feet
            measured = self._first_order(feet.take(rows, 0))
            rows = rows[: move_feet.run(points, measured, rows, feet, momenta)]
        reach = np.linalg.norm(feet[rows] - points[rows], axis=1) + abs(feet[rows]).max(axis=1)
        if not np.all(abs(self._first_order(feet[rows])[0]) <= 1e-6 * reach):
            raise FitError("found no point of the shape near some of the points; it may have none")
        return feet

    def algebraic_error(self, points: ArrayLike) -> Array:
        """|features·a| for each point."""
        return self._by_blocks(
            points, lambda block: abs(self.coefficients @ self.model.design(block, NO_STEPS))
        )

    def distance(self, points: ArrayLike) -> Array:
        """The first-order distance f / |∇f| of each point."""
        return self._by_blocks(points, lambda block: self._first_order(block)[0])

    def project(self, points: ArrayLike) -> Array:
        """The nearest point to each point; from afar, on the branch that a descent meets."""
        with np.errstate(invalid="ignore"):
            return self._by_blocks(points, self._nearest, self.dimension)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ImplicitShape):
            return NotImplemented
        return self.model == other.model and np.array_equal(self.coefficients, other.coefficients)

    def __hash__(self) -> int:
        return hash(tuple(self.coefficients.tolist()))
