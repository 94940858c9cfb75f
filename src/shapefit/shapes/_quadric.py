"""Shapes that are the zeros of a polynomial of degree two at most."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..errors import FitError
from ..solvers import status
from ..solvers.evaluate import convert_coefficients
from ._fields import Numbers
from ._shape import Shape, spec_of


def parse_coefficients(a: ArrayLike, count: int) -> Array:
    field = Numbers(count)
    field.name = "coefficients"
    numbers = field.parse(a, count)
    if not numbers.any():
        raise FitError("coefficients must not all be zero")
    return numbers


def public_order(dimension: int, count: int) -> list[int]:
    """Where the kernels, which count from (1, x, y, ...), keep each of the users' coefficients."""
    return [*range(dimension + 1, count), *range(1, dimension + 1), 0]


class Quadric(Shape):
    """A shape with `coefficients`."""

    _methods: ClassVar[tuple[str, ...]] = ("geometric", "direct", "taubin", "hyper")

    def _equation(self) -> tuple[Array, Array, Array, float]:
        """A point c, and the A, b and k of (x − c)ᵀA(x − c) + b·(x − c) + k = 0."""
        raise NotImplementedError

    @property
    def coefficients(self) -> Array:
        """The `a` of features·a = 0, negative inside.

        Far from the origin they hold fewer digits of the shape than its fields do.
        """
        center, square, linear, constant = self._equation()
        form = np.empty((len(center) + 1,) * 2)
        form[1:, 1:] = square
        form[0, 1:] = form[1:, 0] = linear / 2 - square @ center
        form[0, 0] = center @ square @ center - linear @ center + constant
        forms = self._spec.compiled_model.forms
        a: Array = np.tensordot(forms, form) / np.square(forms).sum((1, 2))
        return a[public_order(len(center), len(a))]

    @classmethod
    def from_coefficients(cls, a: ArrayLike) -> Self:
        """The shape whose equation is features·a = 0, at any scale and sign of `a`."""
        model = spec_of(cls, cls.dimension or 2)
        count = model.compiled_model.features
        ordered, values = np.empty(count), np.empty(model.size)
        ordered[public_order(model.columns, count)] = parse_coefficients(a, count)
        ordered /= np.abs(ordered[1:]).max() or 1
        routine = model.compiled_model.routine("from_coefficients")
        outcome = convert_coefficients.run(routine, ordered, values)
        if outcome != status.OK or not np.isfinite(values).all():
            raise FitError(f"these coefficients describe no real {cls.name}")
        unchecked: Any = model.build(values)
        return cls(*(getattr(unchecked, name) for name in cls._fields))
