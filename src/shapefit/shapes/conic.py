"""The general conic."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.sources import NO_ERRORS, NO_WEIGHTS
from ..errors import FitError
from ..jit.compiler import inlined
from ..jit.memory import Floats, copy
from ..jit.vectors import (
    Vec,
    components,
    join,
    load,
    norm,
    store,
    unit,
)
from ..solvers import status
from ..solvers.evaluate import run_pass
from ..solvers.fields import Kind
from ..solvers.geometry import Geometry
from ..solvers.quadrics import forms_of, invariant_constraint
from ..solvers.state import ResultBuffer
from ._fields import Length, Numbers, Position
from ._motion import Motion
from ._quadric import Quadric, parse_coefficients, public_order
from ._shape import spec_of
from .ellipse import conic_terms

Pose = tuple[Vec, float, Vec]
_ROUNDING = 1e-9  # of a coefficient in the frame of the points
_DEGREES = np.array([2, 2, 2, 1, 1, 0])  # of the features
_CANCELLED = 1e-14  # a sum below this share of its terms is their rounding


@inlined
def _pose(fields: Floats) -> Pose:
    return load(fields, 0, 2), fields[2], load(fields, 3, 6)


@inlined
def _measure(p: Vec, pose: Pose) -> tuple[float, Vec]:
    """The first-order distance f / |∇f| (Sampson, 1982)."""
    origin, scale, a = pose
    x, y = components((p - origin) * (1 / scale))
    gradient = join(a[1] + 2 * a[3] * x + a[4] * y, a[2] + a[4] * x + 2 * a[5] * y)
    inverse = 1 / norm(gradient)
    return join(1.0, x, y, conic_terms(x, y)) @ a * inverse * scale, gradient * inverse


@inlined
def _from_coefficients(a: Floats, out: Floats) -> int:
    coefficients = load(a, 0, 6)
    sign = -1.0 if a[3] + a[5] < 0 else 1.0
    store(out, 0, join(0.0, 0.0, 1.0, unit(coefficients) * sign))
    return status.OK


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    copy(fields, out, 9)
    return status.OK


def _coefficients_about(origin: Sequence[float], fields: Any) -> Array:
    """From a conic's own numbers, or from a row of each for many conics."""
    own_x, own_y, scale, f, d, e, a, b, c = fields
    x, y = (origin[0] - own_x) / scale, (origin[1] - own_y) / scale
    slopes = d + 2 * a * x + b * y, e + b * x + 2 * c * y
    value = f + x * (d + a * x + b * y) + y * (e + c * y)
    return np.array([a / scale, b / scale, c / scale, *slopes, value * scale])


class _Frame(Position):
    """Where the coefficients are stated, so that map coordinates cost them no digits."""

    def freedom(self, dimension: int) -> int:
        return 0


class _Scale(Length):
    def freedom(self, dimension: int) -> int:
        return 0


class _LocalCoefficients(Numbers):
    def moved(self, value: Array, motion: Motion) -> Array:
        """Those of (1, x, y, x², xy, y²), in a frame whose origin and unit move with the shape."""
        constant, linear, (xx, xy, yy) = value[0], value[1:3], value[3:]
        square = motion.turn @ [[xx, xy / 2], [xy / 2, yy]] @ motion.turn.T
        turned = square[0, 0], 2 * square[0, 1], square[1, 1]
        return np.array([constant, *motion.turn @ linear, *turned])


class Conic(Quadric):
    """Any curve with features (x², xy, y², x, y, 1). Its distance is of first order.

    A fit's coefficients have unit length, and those of x² and y² a sum that is not negative.

    >>> import shapefit as sf
    >>> sf.fit(sf.Conic, [(1, 12), (2, 6), (3, 4), (4, 3), (6, 2), (12, 1)]).shape.kind
    'hyperbola'
    """

    name, dimension = "conic", 2
    field_kinds: ClassVar[dict[str, Kind]] = {"coefficients": Kind.NUMBERS}
    _origin = _Frame()
    _scale = _Scale()
    _local = _LocalCoefficients(6)

    _methods = ("hyper", "direct", "taubin", "geometric")
    _advice = {status.COLLINEAR: "fit a line"}

    def __init__(self, coefficients: ArrayLike) -> None:
        local = np.empty(6)
        local[public_order(2, 6)] = parse_coefficients(coefficients, 6)
        self._assign((0, 0), 1, local)

    @classmethod
    def from_coefficients(cls, a: ArrayLike) -> Self:
        """The conic features·a = 0, for `a` at any scale."""
        return cls(a)

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        bookstein = invariant_constraint(forms_of(conic_terms, 2), 0, 1)  # a² + b²/2 + c²
        return Geometry(
            pose=_pose,
            measure=_measure,
            canonicalize=_canonicalize,
            quadratics=conic_terms,
            from_coefficients=_from_coefficients,
            constraints=(bookstein, bookstein),
            sample_size=5,
            span=2,
        )

    @classmethod
    def _placed(cls, a: Array, origin: Array, scale: float) -> Self:
        """The conic with these coefficients about an origin, for points this far from it."""
        local = np.empty(6)
        local[public_order(2, 6)] = a * scale**_DEGREES
        conic: Self = spec_of(cls, 2).build(np.concatenate([origin, [scale], local]))
        return conic

    def _about(self, origin: Sequence[float]) -> Array:
        """The coefficients about another origin."""
        return _coefficients_about(origin, self._values.tolist())

    @staticmethod
    def _public_numbers(values: Any) -> Array:
        a, (x, y, scale) = _coefficients_about((0.0, 0.0), values), values[:3]
        has_frame = (x != 0) | (y != 0) | (scale != 1)  # without one, they keep their given length
        return np.asarray(a / np.hypot.reduce(a) ** has_frame)

    def _measure(self, points: Array, out: Array, routine: str = "distances") -> None:
        if routine == "nearest":
            from ._conic_feet import nearest_pass  # a fit needs none of its code

            run_pass.run(
                nearest_pass(), points, NO_WEIGHTS, NO_ERRORS, NO_WEIGHTS, self._values, out.ravel()
            )
        else:
            super()._measure(points, out, routine)

    def _local_form(self) -> Array:
        return np.tensordot(self._local, self._spec.compiled_model.forms, 1)

    def _equation(self) -> tuple[Array, Array, Array, float]:
        form, scale = self._local_form(), self._scale
        return self._origin, form[1:, 1:] / scale, 2 * form[0, 1:], form[0, 0] * scale

    @property
    def coefficients(self) -> Array:
        """The `a` of features·a = 0. Far from the origin they hold fewer digits than the conic."""
        return self._public_numbers(self._values.tolist())

    @property
    def kind(self) -> str:
        """ "ellipse", "parabola", "hyperbola" or "lines", to about nine digits."""
        form = self._local_form()
        curvatures, axes = np.linalg.eigh(form[1:, 1:])
        order = np.argsort(-np.abs(curvatures))
        (strong, weak), slopes = curvatures[order], (form[0, 1:] @ axes)[order]
        if strong == 0:
            return "lines"
        if abs(weak) <= _ROUNDING * abs(strong):
            scale = abs(slopes[0]) + math.sqrt(abs(strong * form[0, 0]))
            return "parabola" if abs(slopes[1]) > _ROUNDING * scale else "lines"
        if strong * weak > 0:
            return "ellipse"
        terms = np.array([form[0, 0], -(slopes[0] ** 2) / strong, -(slopes[1] ** 2) / weak])
        # A fit knows its constant to a share of the points' extent, which is its unit.
        floor = _ROUNDING * abs(strong) if self._origin.any() or self._scale != 1 else 0
        return (
            "hyperbola" if abs(terms.sum()) > _CANCELLED * np.abs(terms).sum() + floor else "lines"
        )

    def project(self, points: ArrayLike) -> Array:
        """The nearest point of the conic to each point."""
        feet = super().project(points)
        if np.isnan(feet).any() and np.isnan(super().project(self._origin)).any():
            raise FitError("this conic has no real points to project onto")
        return feet
