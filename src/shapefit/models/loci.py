"""The three ways to state a model, each of which gives a point's residuals. This code is traced.

A point's errors have the covariance S·Sᵀ, and its residual is its distance from the model in those
units (Boggs, Byrd and Schnabel, 1987). The foot is the nearest point, so its sliding changes the
distance only to second order: the Jacobian is that of the model at the foot, along the normal.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..jit.tracing.derivatives import gradient
from ..jit.tracing.graph import evaluate, ordered
from ..jit.tracing.interpreter import interpret
from ..jit.tracing.linalg import cofactors, complement, forward_substitute
from ..jit.tracing.opaque import Opaque
from ..jit.tracing.symbols import Value, inputs, vector, where
from ..shapes._directions import TINY
from ..solvers.linalg import EPSILON
from ..solvers.traced.passes import symbols
from .feet import foot_on_level_set, foot_on_patch, nearest_cell, nearest_crossing, tangents_of
from .formula import Graph

ROUNDING = 4 * EPSILON  # a formula is a few operations on numbers of its result's size
_EXACT = 1e-5  # an exact coordinate's share of the others' error; the cost errs by its square
_NUDGE = 1e-3  # of a point's size: the first step from where an implicit model has no gradient

# The functions that repeat, each with its phase in radians.
_PHASES: dict[str, Callable[..., Value]] = {
    "sin": lambda angle: angle,
    "cos": lambda angle: angle,
    "tan": lambda angle: 2 * angle,
    "fmod": lambda x, period: 2 * np.pi * x / period,
}

# A patch is searched in cells: the turn of its tangent across one, and their least and most number
# on each coordinate. A curve can afford a margin for fits that wind it tighter than its start.
_CELLS = {1: (0.2, 32, 2048), 2: (0.5, 8, 64), 3: (0.8, 4, 16)}
MOST_COORDINATES = max(_CELLS)
# By their number, the cells on each coordinate in which to look for a nearer foot than the first.
_CELLS_NEARBY = {1: 64, 2: 16, 3: 6}


class Contact(NamedTuple):
    """How a point meets a model."""

    rows: Any  # of [Jacobian | residual]
    plain_square: Value  # of the distance in the user's units; of first order if errors are given
    rounding: Value  # the squared residual that rounding alone would give
    distance: Value = None  # in units of the errors; signed if the model has two sides
    foot: Any = None
    coordinates: Any = None  # of the foot on a patch


@dataclasses.dataclass(frozen=True)
class Locus:
    """A formula's graph, and the number of columns of its points."""

    graph: Graph
    dimension: int

    @property
    def codimension(self) -> int:
        return self.dimension - self.graph.arity

    @property
    def parameters(self) -> Any:
        return symbols("state", self.graph.size)

    @property
    def is_plane_graph(self) -> bool:
        return isinstance(self, Explicit) and self.dimension == 2

    @property
    def phases(self) -> list[Value]:
        """Of a graph's waves."""
        return []

    @property
    def is_wave(self) -> bool:
        """Whether it is a graph that may fold back and forth without end."""
        return bool(self.phases)

    @functools.cached_property
    def is_opaque(self) -> bool:
        return any(type(symbol.operation) is Opaque for symbol in ordered(self.graph.outputs))

    def contact(self, point: Any, errors: Any = None) -> Contact:
        """`errors` is S; None for the identity."""
        raise NotImplementedError

    def distance(self, point: Any, errors: Any = None) -> Value:
        return self.contact(point, errors).distance

    def nearest_contact(self, point: Any) -> Contact:
        """With no rows. A fit's points lie near the model, where a descent meets the nearest foot.
        From afar another branch may be nearer, and it must lie within the first one's distance."""
        first = self.contact(point)
        if not (other := self._contact_within(point, abs(first.distance))):
            return first
        is_nearer = abs(other.distance) < abs(first.distance)
        chosen = {
            name: np.where(is_nearer, getattr(other, name), own)
            for name in ("foot", "coordinates")
            if (own := getattr(first, name)) is not None
        }
        return Contact(None, 0.0, 0.0, where(is_nearer, other.distance, first.distance), **chosen)

    def _contact_within(self, point: Any, reach: Value) -> Contact | None:
        """From the best of the starts within this reach of the point, if they are worth a look."""
        return None

    def rough_contact(self, point: Any, errors: Any = None) -> Contact | None:
        """With no search for the foot: a cheap and smooth way toward the fit, if there is one."""
        return None

    def values_at(self, point: Any) -> Any:
        """What must be finite for the point to have a residual."""
        return self.graph.at(point[: self.graph.arity])


def _zero_if_nan(slopes: Any) -> Any:
    """Where a value is finite and its slope 0·∞, as far out on a sigmoid, the slope is zero."""
    return np.where(slopes == slopes, slopes, 0.0)


def _with_residuals(jacobian: Any, residuals: Sequence[Value]) -> Any:
    return vector([*_zero_if_nan(jacobian), residuals]).T


def _at(expressions: Sequence[Any], variables: Any, values: Any) -> list[Any]:
    known = dict(zip(variables, values, strict=True))
    tables = [np.array(expression, object) for expression in expressions]
    return [vector(evaluate(list(table.flat), known)).reshape(table.shape) for table in tables]


class _Patch(Locus):
    """A model with coordinates of its own."""

    def _normal(self, tangents: Any) -> Any:
        """Of any length, toward the side of positive distances."""
        raise NotImplementedError

    def _across(self, tangents: Any) -> Any:
        """Perpendicular unit normals, as rows."""
        if self.codimension == 1:
            normal = self._normal(tangents)
            return vector([normal * (1 / np.sqrt(normal @ normal + TINY))])
        axes = np.eye(self.dimension)
        for tangent in tangents:  # each takes one axis away
            own = axes @ tangent
            axes = complement(own * (1 / np.sqrt(own @ own + TINY))) @ axes
        return axes

    def _plain_square(self, point: Any, coordinates: Any) -> Value:
        own = symbols("foot", self.graph.arity)
        foot = self.points_at(own)
        offset, tangents = _at(
            [point - foot, _zero_if_nan(tangents_of(foot, own))], own, coordinates
        )
        if self.codimension == 1:
            normal = self._normal(tangents)
            return (normal @ offset) ** 2 / (normal @ normal + TINY)
        miss = self._across(tangents) @ offset
        return miss @ miss

    def points_at(self, coordinates: Any) -> Any:
        raise NotImplementedError

    def _contact(self, residuals_at: Any, found: Any, sizes: Any) -> Contact:
        """At the coordinates `found`. The residuals are differences of numbers of these `sizes`."""
        own = symbols("foot", len(found))
        general = residuals_at(own)
        derived = _zero_if_nan(tangents_of(general, own)), tangents_of(general, self.parameters)
        residuals, tangents, slopes = _at([general, *derived], own, found)
        across, cost = self._across(tangents), residuals @ residuals
        distance, rounding = np.sqrt(cost), ROUNDING * (abs(across) @ sizes)
        if self.codimension == 1:
            distance = np.copysign(distance, -(across[0] @ residuals))
            parts = vector([distance])
        else:  # at a corner, the distance is more than its parts across the tangents
            parts = -(across @ residuals)
            parts = parts * (distance / np.sqrt(parts @ parts + TINY))
        rows = _with_residuals(-(slopes @ across.T), parts)
        return Contact(rows, cost, rounding @ rounding, distance)


class Explicit(_Patch):
    """The last columns are a function of the first. Distances are positive above it."""

    @functools.cached_property
    def phases(self) -> list[Value]:
        periodic = [s for s in ordered(self.graph.outputs) if s.operation in _PHASES]
        phases = [_PHASES[symbol.operation](*symbol.arguments) for symbol in periodic]
        coordinates = set(inputs("argument", self.graph.arity))
        return [phase for phase in phases if not coordinates.isdisjoint(ordered([phase]))]

    def _normal(self, tangents: Any) -> Any:
        return vector([*-tangents[:, -1], 1.0])

    def points_at(self, coordinates: Any) -> Any:
        return vector([*coordinates, *self.graph.at(coordinates)])

    def _output_errors(self, point: Any, errors: Any) -> Any:
        """The block of S for the last columns, with no zero on its diagonal."""
        k, own = self.graph.arity, symbols("foot", self.graph.arity)
        block = errors[k:, k:].copy()
        (slopes,) = _at([_zero_if_nan(tangents_of(self.graph.at(own), own))], own, point[:k])
        for i, carried in enumerate(abs(slopes.T @ errors[:k, :k]).sum(axis=1)):
            block[i, i] = where(block[i, i] > 0, block[i, i], _EXACT * carried)
        return block

    def as_implicit(self) -> "Implicit":
        """For one last column, which may then be exact."""
        *first, last = inputs("argument", self.dimension)
        height = Graph([last - self.graph.at(first)[0]], self.dimension, self.graph.size)
        return Implicit(height, self.dimension)

    def _contact_within(self, point: Any, reach: Value) -> Contact | None:
        if (k := self.graph.arity) not in _CELLS_NEARBY:
            return None
        ends, counts = vector([reach] * k), [_CELLS_NEARBY[k]] * k
        start = nearest_cell(lambda u: self.points_at(point[:k] + u) - point, -ends, ends, counts)
        return self.contact(point, None, start)

    def contact(self, point: Any, errors: Any = None, start: Any = None) -> Contact:
        k, factor = self.graph.arity, np.eye(self.dimension) if errors is None else errors
        outputs = factor[k:, k:]
        if errors is not None and self.codimension > 1:  # one alone is exact only `as_implicit`
            outputs = self._output_errors(point, errors)

        def residuals_at(u: Any) -> Any:
            moved = point + factor[:, :k] @ u
            return vector([*u, *forward_substitute(outputs, self.graph.at(moved[:k]) - moved[k:])])

        sizes = vector([*[0.0] * k, *forward_substitute(outputs, abs(point[k:]))])
        u = foot_on_patch(residuals_at, start or [0.0] * k, ROUNDING**2 * (sizes @ sizes))
        contact, x = self._contact(residuals_at, u, sizes), point[:k] + factor[:k, :k] @ u
        if errors is not None:
            contact = contact._replace(plain_square=self._plain_square(point, x))
        return contact._replace(foot=self.points_at(x), coordinates=x)

    def rough_contact(self, point: Any, errors: Any = None) -> Contact:
        """Ordinary regression."""
        k = self.graph.arity
        outputs = (np.eye(self.dimension) if errors is None else errors)[k:, k:]
        residuals = forward_substitute(outputs, point[k:] - self.values_at(point))
        rows = _with_residuals(tangents_of(residuals, self.parameters), residuals)
        rounding = forward_substitute(outputs * (1 / ROUNDING), point[k:])
        distance = residuals[0] if len(residuals) == 1 else np.linalg.norm(residuals)
        plain_square, foot = self._plain_square(point, point[:k]), self.points_at(point[:k])
        return Contact(rows, plain_square, rounding @ rounding, distance, foot)


class Regression(Explicit):
    """An explicit model whose first columns are exact."""

    def contact(self, point: Any, errors: Any = None, start: Any = None) -> Contact:
        return self.rough_contact(point, errors)


@dataclasses.dataclass(frozen=True)
class Parametric(_Patch):
    """Every column is a function of the patch's own coordinates. Distances are positive to the left
    of a curve in the plane, and on the side of a surface to which ∂u × ∂v points."""

    ranges: tuple[tuple[float, float], ...]
    cells: tuple[int, ...] = ()

    def _normal(self, tangents: Any) -> Any:
        return (-1) ** len(tangents) * cofactors(tangents, self.dimension)

    def points_at(self, coordinates: Any) -> Any:
        return self.graph.at(coordinates)

    def values_at(self, point: Any) -> Any:
        return vector([self.contact(point).distance])

    def with_cells(self, parameters: Any) -> "Parametric":
        """With as many cells as the turning of this shape calls for."""
        angle, least, most = _CELLS[len(self.ranges)]
        own, counts = inputs("foot", len(self.ranges)), []
        for axis, span in enumerate(self.ranges):
            known = dict(zip(self.parameters, parameters, strict=True))
            known.update(zip(own, np.mean(self.ranges, axis=1), strict=True))
            known[own[axis]] = samples = np.linspace(*span, 2 * most)
            curve = np.broadcast_arrays(samples, *interpret(self.points_at(own), known))[1:]
            with np.errstate(all="ignore"):
                chords = np.diff(curve) / np.linalg.norm(np.diff(curve), axis=0)
                turning = np.nansum(np.linalg.norm(np.diff(chords), axis=0))
            counts.append(int(np.clip(turning / angle, least, most)))
        return dataclasses.replace(self, cells=tuple(counts))

    def contact(self, point: Any, errors: Any = None) -> Contact:
        factor = vector(np.eye(self.dimension).tolist()) if errors is None else errors.copy()
        for i in range(0 if errors is None else self.dimension):
            floor = _EXACT * abs(errors).sum()
            factor[i, i] = where(errors[i, i] > 0, errors[i, i], floor)

        def residuals_at(coordinates: Any) -> Any:
            return forward_substitute(factor, self.points_at(coordinates) - point)

        sizes = abs(forward_substitute(factor, abs(point)))
        low, high = np.transpose(self.ranges)
        start = nearest_cell(residuals_at, low, high, self.cells)
        found = foot_on_patch(residuals_at, start, ROUNDING**2 * (sizes @ sizes))
        contact = self._contact(residuals_at, found, sizes)
        if errors is not None:
            contact = contact._replace(plain_square=self._plain_square(point, found))
        return contact._replace(foot=self.points_at(found), coordinates=found)


class Implicit(Locus):
    """The zeros of a function. Distances have its sign."""

    @property
    def codimension(self) -> int:
        return 1

    def _linearized(self, place: Any) -> list[Any]:
        """The value there, its gradient, and its derivatives by the parameters."""
        own = symbols("foot", self.dimension)
        value = self.graph.at(own)
        slopes = gradient(value[0], own), gradient(value[0], self.parameters)
        return _at([value, *slopes], own, place)

    def _contact_within(self, point: Any, reach: Value) -> Contact | None:
        if (d := self.dimension) not in _CELLS_NEARBY:
            return None
        ends, counts = vector([reach] * d), [_CELLS_NEARBY[d]] * d
        start = nearest_crossing(lambda u: self.graph.at(point + u)[0], ends, counts)
        return self.contact(point, None, start)

    def contact(self, point: Any, errors: Any = None, start: Any = None) -> Contact:
        factor = np.eye(self.dimension) if errors is None else errors
        size = abs(point).sum() * (1 / abs(factor).sum())
        nudge = _NUDGE * where(size > 0, size, 1.0) * np.sqrt(np.arange(1.0, self.dimension + 1))
        u = foot_on_level_set(
            lambda u: self.graph.at(point + factor @ u)[0],
            start or [0.0] * self.dimension,
            nudge,
            (ROUNDING * size) ** 2,
        )
        foot = point + factor @ u
        (value,), normal, slopes = self._linearized(foot)
        whitened, height = normal @ factor, value + normal @ (point - foot)
        inverse = 1 / np.sqrt(whitened @ whitened)
        distance = np.copysign(np.linalg.norm(u), height)
        plain_square = distance**2 if errors is None else height**2 / (normal @ normal)
        rounding = (ROUNDING * inverse * (abs(normal) @ abs(point))) ** 2
        rows = _with_residuals(slopes[:, None] * inverse, [distance])
        return Contact(rows, plain_square, rounding, distance, foot)

    def rough_contact(self, point: Any, errors: Any = None) -> Contact:
        """The distance of first order, f / |∇f| (Sampson, 1982)."""
        (value,), normal, _ = self._linearized(point)
        distance = value * (1 / np.sqrt(where(normal @ normal > 0, normal @ normal, 1.0)))
        rows = _with_residuals(tangents_of([distance], self.parameters), [distance])
        return Contact(rows, distance**2, ROUNDING**2 * (point @ point))


class Equation(Implicit):
    """Of an `ImplicitModel`, whose distances are of first order but for those of its fit."""

    def distance(self, point: Any, errors: Any = None) -> Value:
        (value,), normal, _ = self._linearized(point)
        normal = normal if errors is None else normal @ errors
        return value * (1 / np.sqrt(normal @ normal))
