"""A shape's `Geometry` from its distance formula alone.

The formula is plain NumPy. The steps that a fit takes and the conventions of its result follow from
the kinds of the fields, and the derivatives from tracing.
"""

import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..jit.compiler import inlined
from ..jit.memory import Floats
from ..jit.tracing.derivatives import derivatives, gradient
from ..jit.tracing.graph import evaluate
from ..jit.tracing.linalg import complement
from ..jit.tracing.operations import operation
from ..jit.tracing.symbols import Value, inputs, vector, where
from ..jit.vectors import Vec, head, last, load, store
from ..solvers import status
from ..solvers.fields import Kind
from ..solvers.geometry import Geometry
from ..solvers.state import ResultBuffer
from ._directions import TIE, TINY
from ._fields import AcuteAngle, Angle, Direction, Position

if TYPE_CHECKING:
    from ._shape import ShapeSpec


def _flat(values: Any) -> list[Value]:
    return list(np.array(values, object).flat)


def _unit(v: Any) -> Any:
    return v * (1 / (np.sqrt(v @ v) + TINY))


def _turned(axes: Any, angles: Any) -> Any:
    """Each pair of rows turns by one angle, to first order; Gram–Schmidt does the rest."""
    rows, size = list(axes), len(axes)
    for angle, (i, j) in zip(angles, itertools.combinations(range(size), 2), strict=True):
        rows[i], rows[j] = rows[i] + angle * axes[j], rows[j] - angle * axes[i]
    for i in range(size):
        rows[i] = _unit(rows[i] - sum((rows[i] @ done) * done for done in rows[:i]))
    return vector(rows)


def _upright(direction: Any) -> Any:
    leading = direction[0]
    for component in direction[1:]:
        leading = where(abs(component) > abs(leading) + TIE, component, leading)
    return direction * np.copysign(1.0, leading)


class _Formulas:
    """Each takes the fields end to end, and is traced once."""

    def __init__(self, spec: "ShapeSpec", distance: Callable[..., Any]) -> None:
        self._spec, self._distance, self._fields = spec, distance, spec.kind._fields
        self.freedom = sum(field.freedom(spec.spatial) for field in self._fields.values())

    def _split(self, values: Any) -> dict[str, Any]:
        places = self._spec.places
        return {name: field.unflatten(values[places[name]]) for name, field in self._fields.items()}

    def residuals(self, p: Any, values: Any) -> Any:
        return vector(_flat(self._distance(p, *self._split(values).values())))

    def _free_axes(self, position: Position, fields: dict[str, Any]) -> Any:
        """As rows, the ways in which moving the point moves the shape."""
        if position.slides == 0:
            return np.eye(self._spec.spatial)
        direction = next(fields[n] for n, own in self._fields.items() if own.kind == Kind.DIRECTION)
        return complement(direction) if position.slides == 1 else direction[None]

    def retract(self, values: Any, delta: Any) -> Any:
        fields, moved = self._split(values), []
        for name, field in self._fields.items():
            count, value = field.freedom(self._spec.spatial), fields[name]
            step, delta = delta[:count], delta[count:]
            if isinstance(field, Position):
                value = value + step @ self._free_axes(field, fields)
            elif field.kind == Kind.DIRECTION:
                value = _unit(value + step @ complement(value))
            elif field.kind == Kind.AXES:
                value = _turned(value, step)
            elif count:
                value = value + step
            moved += _flat(value)
        return vector(moved)

    def retract_within_bounds(self, values: Any, delta: Any) -> Any:
        moved = self.retract(values, delta)
        for name, field in self._fields.items():
            place, highest = self._spec.places[name], math.inf
            if isinstance(field, AcuteAngle):
                highest = math.pi / 2
            if field.kind == Kind.LENGTH or highest < math.inf:
                own = moved[place]
                moved[place] = np.where(np.logical_and(own > 0, own < highest), own, math.nan)
        return moved

    def canonicalize(self, values: Any, anchor: Any) -> Any:
        """A point that may slide comes nearest the centroid, and a direction points upward."""
        fields, tidy = self._split(values), []
        for name, field in self._fields.items():
            value = fields[name]
            if isinstance(field, Position) and field.slides:
                axes = self._free_axes(field, fields)
                value = anchor + axes @ (value - anchor) @ axes
            elif isinstance(field, Direction) and not field.oriented:
                value = _upright(value)
            elif isinstance(field, Angle):
                value = value % math.pi % math.pi
            tidy += _flat(value)
        return tidy

    def measure(self, p: Any, values: Any) -> list[Value]:
        """The unit vector along which the distance grows, and then the distance."""
        residuals = self.residuals(p, values)
        distance = residuals[0] if len(residuals) == 1 else np.sqrt(residuals @ residuals)
        return [*_unit(vector(gradient(distance, p))), distance]

    def row(self, p: Any, values: Any, k: Value) -> Any:
        delta, residuals = inputs("step", self.freedom), self.residuals(p, values)
        moved = self.retract(values, vector(delta))
        at_rest, columns = dict.fromkeys(delta, 0.0), []
        slopes = vector(derivatives(residuals, value) for value in values)
        for step in delta:  # how the fields move is the same for all points, and leaves their loop
            columns.append(vector(evaluate(derivatives(moved, step), at_rest)) @ slopes)
        row, *others = vector([*columns, residuals]).T
        for i, other in enumerate(others, 1):
            row = np.where(k == i, other, row)
        return row


def traced_geometry(spec: "ShapeSpec", distance: Callable[..., Any], **others: Any) -> Geometry:
    """`distance(p, *fields)` gives a point's signed distance; for a curve in space, its components
    in perpendicular directions. `others` are members of `Geometry` to add or replace, such as a
    `guess`. A position that slides does so along, or else across, the shape's first direction."""
    formulas, size, columns = _Formulas(spec, distance), spec.size, spec.columns
    freedom = formulas.freedom
    rows = len(formulas.residuals(vector(inputs(0, columns)), vector(inputs(1, size))))
    measured, row_of = (
        operation(formulas.measure, columns, size),
        operation(formulas.row, columns, size, None),
    )
    moved = operation(formulas.retract_within_bounds, size, freedom)
    canonical = operation(formulas.canonicalize, size, columns)

    @inlined
    def pose(fields: Floats) -> Vec:
        return load(fields, 0, size)

    @inlined
    def measure(p: Vec, pose: Vec) -> tuple[float, Vec]:
        both = measured(p, pose)
        return last(both), head(both)

    @inlined
    def row(p: Vec, pose: Vec, k: int) -> Any:
        return row_of(p, pose, k)

    def retract(fields: Floats, delta: Floats, out: Floats) -> None:
        store(out, 0, moved(pose(fields), load(delta, 0, freedom)))

    def canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
        store(out, 0, canonical(pose(fields), load(result.anchor, 0, columns)))
        return status.OK

    members: dict[str, Any] = {
        **{"pose": pose, "measure": measure, "row": row, "rows": rows},
        **{"retract": retract, "canonicalize": canonicalize},
        **{"sample_size": -(-freedom // rows), "span": 1},
    }
    return Geometry(**members | others)
