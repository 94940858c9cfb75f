"""The general conic."""

import math
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..errors import FitError
from ..jit.compiler import inlined
from ..jit.memory import Floats, copy
from ..jit.scalars import larger, smaller
from ..jit.vectors import (
    Vec,
    choose,
    components,
    from_axes,
    into_axes,
    join,
    load,
    norm,
    store,
    unit,
)
from ..solvers import status
from ..solvers.fields import Kind
from ..solvers.geometry import Geometry
from ..solvers.linalg import EPSILON
from ..solvers.quadrics import forms_of, invariant_constraint
from ..solvers.state import ResultBuffer
from ._directions import nudged
from ._fields import Length, Numbers, Position
from ._motion import Motion
from ._quadric import Quadric, parse_coefficients, public_order
from .ellipse import conic_terms

Pose = tuple[Vec, float, Vec]
_ROUNDING = 1e-9  # of a coefficient in the frame of the points
_ROOT_STEPS = 200


@inlined
def _pose(fields: Floats) -> Pose:
    return load(fields, 0, 2), fields[2], load(fields, 3, 6)


@inlined
def _terms_and_gradient(p: Vec, pose: Pose) -> tuple[Vec, Vec]:
    origin, scale, a = pose
    x, y = components((p - origin) * (1 / scale))
    gradient = join(a[1] + 2 * a[3] * x + a[4] * y, a[2] + a[4] * x + 2 * a[5] * y)
    return join(1.0, x, y, conic_terms(x, y)), gradient


@inlined
def _measure(p: Vec, pose: Pose) -> tuple[float, Vec]:
    """The first-order distance f / |∇f| (Sampson, 1982)."""
    _, scale, a = pose
    terms, gradient = _terms_and_gradient(p, pose)
    inverse = 1 / norm(gradient)
    return terms @ a * inverse * scale, gradient * inverse


@inlined
def _own_axes(a: Vec, side: float) -> tuple[Vec, Vec]:
    """The axes and eigenvalues of the quadratic part times `side`, with the lower first."""
    mean, half, cross = (a[3] + a[5]) / 2, (a[3] - a[5]) / 2, a[4] / 2
    gap = math.sqrt(half * half + cross * cross)
    lower = unit(nudged(join(-cross, gap + half) if half > 0 else join(gap - half, -cross)))
    u, v = components(lower)
    return choose(side > 0, join(u, v, -v, u), join(-v, u, u, v)), join(-gap, gap) + side * mean


@inlined
def _measure_exactly(p: Vec, pose: Pose) -> tuple[float, Vec]:
    """Find the shortest y with c + g·y + Σ λy² = 0, in own axes and with signs that make c ≥ 0.

    It is −t·g / 2(1 + tλ), for the one root t at which no 1 + tλ is negative (Moré,
    Generalizations of the trust region problem, 1993). In u = t / (1 − mt) that range has no pole.
    """
    origin, scale, a = pose
    terms, gradient = _terms_and_gradient(p, pose)
    side, c, size = math.copysign(1.0, terms @ a), abs(terms @ a), abs(terms) @ abs(a)
    axes, curvatures = _own_axes(a, side)
    g = into_axes(axes, side * gradient) + join(1e-100, 0.0)  # off the axis, where two are nearest
    m, reach = larger(-curvatures[0], 0.0), 4 * c / (g[0] * g[0])
    # Twice the root of the first term alone, since a small m has few digits.
    low, high = 0.0, 2 * reach / (1 + math.sqrt(1 + m * reach)) if m > 0 else math.inf
    local = (p - origin) * (1 / scale)
    u, offset, excess = smaller(2 * c / (g @ g), high), 0.0 * p, 0.0
    for _ in range(_ROOT_STEPS):
        shrink = 1.0 / ((curvatures + m) * u + 1.0)
        offset = from_axes(axes, (-u / 2) * g * shrink)
        # From a far point, the expansion about it would lose the digits that f has at the foot.
        terms, gradient = _terms_and_gradient(local + offset, (0.0 * p, 1.0, a))
        value = side * (terms @ a)
        excess = abs(value) - 2 * EPSILON * (abs(terms) @ abs(a) + abs(gradient) @ abs(offset))
        if excess <= 0:
            break
        low, high = (u, high) if value > 0 else (low, u)
        u += 2 * value / ((1 + m * u) * ((g * shrink) @ (g * shrink * shrink)))
        if not low < u < high:
            u = math.sqrt(low) * math.sqrt(high) if low > 0 else high / 2
        if not low < u < high:
            break
    offset = nudged(offset) * (1.0 if excess <= 100 * EPSILON * size else math.nan)
    return side * scale * norm(offset), -side * unit(offset)


@inlined
def _from_coefficients(a: Floats, out: Floats) -> int:
    coefficients = load(a, 0, 6)
    sign = -1.0 if a[3] + a[5] < 0 else 1.0
    store(out, 0, join(0.0, 0.0, 1.0, unit(coefficients) * sign))
    return status.OK


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    copy(fields, out, 9)
    return status.OK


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
    """

    name, dimension = "conic", 2
    field_kinds: ClassVar[dict[str, Kind]] = {"coefficients": Kind.NUMBERS}
    _origin = _Frame()
    _scale = _Scale()
    _local = _LocalCoefficients(6)

    _methods = ("hyper", "direct", "taubin")
    _advice = {status.COLLINEAR: "fit a line"}

    def __init__(self, coefficients: ArrayLike) -> None:
        local = np.empty(6)
        local[public_order(2, 6)] = parse_coefficients(coefficients, 6)
        self._assign((0, 0), 1, local)

    @classmethod
    def from_coefficients(cls, a: ArrayLike) -> Self:
        return cls(a)

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        bookstein = invariant_constraint(forms_of(conic_terms, 2), 0, 1)  # a² + b²/2 + c²
        return Geometry(
            pose=_pose,
            measure=_measure,
            measure_exactly=_measure_exactly,
            canonicalize=_canonicalize,
            quadratics=conic_terms,
            from_coefficients=_from_coefficients,
            constraints=(bookstein, bookstein),
            sample_size=5,
            span=2,
        )

    def _local_form(self) -> Array:
        return np.tensordot(self._local, self._spec.compiled_model.forms, 1)

    def _equation(self) -> tuple[Array, Array, Array, float]:
        form, scale = self._local_form(), self._scale
        return self._origin, form[1:, 1:] / scale, 2 * form[0, 1:], form[0, 0] * scale

    @property
    def coefficients(self) -> Array:
        """The `a` of features·a = 0. Far from the origin they hold fewer digits than the conic."""
        a = super().coefficients
        return a if self._scale == 1 and not self._origin.any() else a / math.hypot(*a)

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
        return "hyperbola" if abs(terms.sum()) > 1e-14 * np.abs(terms).sum() + floor else "lines"

    def project(self, points: ArrayLike) -> Array:
        """The nearest point of the conic to each point."""
        feet = super().project(points)
        if np.isnan(feet).any() and np.isnan(super().project(self._origin)).any():
            raise FitError("this conic has no real points to project onto")
        return feet
