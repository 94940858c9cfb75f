"""The public fields of shapes: how each is checked, stored, read and moved."""

import math
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from ..data.arrays import Array, real_array
from ..errors import FitError
from ..solvers.fields import Kind
from ._motion import Motion

if TYPE_CHECKING:
    from ._shape import Shape

Value = TypeVar("Value")

UNIT_ROUNDING = 1e-15  # a vector this near unit length keeps its bits, so that copies are equal
_AXES_ROUNDING = 1e-14  # the same for a matrix, whose singular values round more
MOST_SKEW = 1e-3  # axes that were printed with four decimals are nearer to perpendicular


class Field(Generic[Value]):
    """A view of part of a shape's flat array of numbers."""

    kind: Kind
    rank = 0  # a number, a vector or a matrix
    fixed_with: str | None = None  # another field, without which this one cannot be fixed

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    if TYPE_CHECKING:  # its shape class puts a property in its place, which is quicker to read

        def __get__(self, shape: "Shape", owner: type) -> Value: ...

    def as_property(self) -> property:
        """It reads this field of a shape."""
        name = self.name
        if self.rank == 0:
            return property(lambda shape: shape._values.item(shape._spec.places[name].start))
        if self.rank == 1:
            return property(lambda shape: shape._values[shape._spec.places[name]])
        return property(lambda shape: self.unflatten(shape._values[shape._spec.places[name]]))

    def unflatten(self, numbers: Array) -> Any:
        if self.rank == 2:
            return numbers.reshape(math.isqrt(len(numbers)), -1)
        return numbers if self.rank else numbers.item()

    def size(self, dimension: int) -> int:
        return int(dimension**self.rank)

    def freedom(self, dimension: int) -> int:
        """The degrees of freedom that fixing this field takes from a shape."""
        return self.size(dimension)

    def parse(self, value: Any, dimension: int) -> Array:
        """The value's numbers, flat and in the field's convention."""
        array = real_array(value, self.name).astype(np.float64)
        if array.shape != (dimension,) * self.rank:
            wanted = ("a number", f"{dimension} numbers", f"a {dimension}×{dimension} matrix")
            raise FitError(f"{self.name} must be {wanted[self.rank]}, not of shape {array.shape}")
        if not all(map(math.isfinite, array.flat)):
            raise FitError(f"{self.name} must be finite, not {array}")
        return self.normalize(array.ravel())

    def normalize(self, numbers: Array) -> Array:
        return numbers

    def moved(self, value: Any, motion: Motion) -> Any:
        """The value for the shape after the motion."""
        return value


class Position(Field[Array]):
    """A point. It may be any of those along a line, or in a plane: `slides` counts the ways."""

    kind, rank = Kind.POSITION, 1

    def __init__(self, slides: int = 0) -> None:
        self.slides = slides

    def freedom(self, dimension: int) -> int:
        return dimension - self.slides

    def moved(self, value: Array, motion: Motion) -> Array:
        return motion.linear @ value + motion.shift


class Direction(Field[Array]):
    """A unit vector. Its opposite gives the same shape, unless it is `oriented`."""

    kind, rank = Kind.DIRECTION, 1

    def __init__(self, oriented: bool = False) -> None:
        self.oriented = oriented

    def freedom(self, dimension: int) -> int:
        return dimension - 1

    def normalize(self, numbers: Array) -> Array:
        length = math.hypot(*numbers.tolist())
        if length == 0:
            raise FitError(f"{self.name} must not be zero")
        return numbers if abs(length - 1) < UNIT_ROUNDING else numbers / length

    def moved(self, value: Array, motion: Motion) -> Array:
        return motion.turn @ value


class _Positive(Field[Value]):
    kind = Kind.LENGTH

    def normalize(self, numbers: Array) -> Array:
        if min(numbers.tolist()) <= 0:
            raise FitError(f"{self.name} must be positive, not {self.unflatten(numbers)}")
        return numbers

    def moved(self, value: Any, motion: Motion) -> Any:
        return motion.scale * value


class Length(_Positive[float]):
    """A positive length."""


class Lengths(_Positive[Array]):
    """A positive length for each axis of space, or for each of the `count` that the shape has."""

    rank = 1

    def __init__(self, count: int | None = None) -> None:
        self.count = count

    def size(self, dimension: int) -> int:
        return self.count or dimension

    def parse(self, value: Any, dimension: int) -> Array:
        return super().parse(value, self.size(dimension))


class Angle(Field[float]):
    """The angle of an undirected axis, in [0, π)."""

    kind = Kind.ANGLE

    def normalize(self, numbers: Array) -> Array:
        return numbers % math.pi % math.pi  # a tiny negative angle rounds up to π at first

    def moved(self, value: float, motion: Motion) -> float:
        x, y = motion.turn @ (math.cos(value), math.sin(value))
        return math.atan2(y, x)


class AcuteAngle(Field[float]):
    """An angle in (0, π/2)."""

    kind = Kind.ANGLE

    def normalize(self, numbers: Array) -> Array:
        if not 0 < numbers[0] < math.pi / 2:
            raise FitError(f"{self.name} must lie between 0 and π/2 radians, not {numbers[0]}")
        return numbers


class Axes(Field[Array]):
    """Perpendicular unit vectors, as rows."""

    kind, rank = Kind.AXES, 2

    def freedom(self, dimension: int) -> int:
        return dimension * (dimension - 1) // 2

    def normalize(self, numbers: Array) -> Array:
        left, lengths, right = np.linalg.svd(self.unflatten(numbers))
        error = np.abs(lengths - 1).max()
        if error > MOST_SKEW:
            raise FitError(f"the rows of {self.name} must be perpendicular unit vectors")
        return numbers if error < _AXES_ROUNDING else np.ravel(left @ right)

    def moved(self, value: Array, motion: Motion) -> Array:
        return value @ motion.turn.T


class Time(Field[float]):
    """The moment to which the other fields refer. Choosing it does not move the shape."""

    kind = Kind.TIME

    def freedom(self, dimension: int) -> int:
        return 0


class Velocity(Field[Array]):
    """Distance for each unit of time, by axis."""

    kind, rank = Kind.VELOCITY, 1

    def moved(self, value: Array, motion: Motion) -> Array:
        return motion.linear @ value


class Numbers(Field[Array]):
    """Coefficients that are free in scale."""

    kind, rank = Kind.NUMBERS, 1

    def __init__(self, count: int) -> None:
        self.count = count

    def size(self, dimension: int) -> int:
        return self.count

    def freedom(self, dimension: int) -> int:
        return self.count - 1

    def parse(self, value: Any, dimension: int) -> Array:
        return super().parse(value, self.count)

    def moved(self, value: Array, motion: Motion) -> Array:
        raise FitError("an equation cannot be moved; move the points, and fit again")
