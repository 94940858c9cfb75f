"""The shared fields: which they are, and the steps that move them."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...errors import FitError
from ...shapes._shape import ShapeSpec
from ...solvers.fields import Kind

_AXIS = ("point", "direction")
_SCALED = (Kind.POSITION, Kind.LENGTH, Kind.VELOCITY)


def shared_names(spec: ShapeSpec, shared: Any, fixed: Mapping[str, Any]) -> list[str]:
    """The fields that the user's `shared` stands for, in the shape's order."""
    if not isinstance(shared, Iterable) or isinstance(shared, Mapping):
        raise TypeError(f"shared lists field names, as ['center'], not {shared!r:.60}")
    fields, names = spec.kind._fields, set[str]()
    choices: dict[str, tuple[str, ...]]
    choices = {name: (name,) for name, field in fields.items() if field.freedom(spec.spatial)}
    if set(_AXIS) <= set(choices):
        choices["axis"] = _AXIS
    for name in [shared] if isinstance(shared, str) else shared:
        if not isinstance(name, str) or name not in choices:
            raise FitError(f"{spec.kind.name} can share {', '.join(choices)}, but not {name!r}")
        if set(choices[name]) <= set(fixed):
            raise FitError(f"{name} is fixed, and so is the same in every group; do not share it")
        names.update(choices[name])
    return [name for name in fields if name in names and name not in fixed]


class Sharing:
    """Values are all the numbers of the shape's fields, of which the unshared are not read."""

    def __init__(self, spec: ShapeSpec, names: list[str], fixed: Mapping[str, Any]) -> None:
        self.spec, self.names, self.fixed = spec, names, fixed
        self._fields = {name: spec.kind._fields[name] for name in names}
        self.is_shared = np.zeros(spec.size, bool)
        for name in names:
            self.is_shared[spec.places[name]] = True
        self._given = spec.parse_fixed(fixed)[0]
        directions = [n for n in (*names, *fixed) if spec.kind.field_kinds[n] == Kind.DIRECTION]
        self._direction = spec.places[directions[0]] if directions else None
        self._mirror = 0  # the coordinate axis from which the ways across a direction are built

    def as_fixed(self, values: Array) -> dict[str, Any]:
        """The `fixed` option of a group's own fit."""
        places = self.spec.places
        own = {name: field.unflatten(values[places[name]]) for name, field in self._fields.items()}
        return {**self.fixed, **own}

    def _common_direction(self, values: Array) -> Array:
        return np.where(self.is_shared, values, self._given)[self._direction]

    def _across(self, direction: Array) -> Array:
        """Columns perpendicular to a direction, which turn smoothly with it."""
        mirror = direction.copy()
        mirror[self._mirror] += np.copysign(1.0, direction[self._mirror])
        reflection = np.eye(len(mirror)) - 2 * np.outer(mirror, mirror) / (mirror @ mirror)
        return np.delete(reflection, self._mirror, axis=1)

    def _ways(self, name: str, values: Array) -> Array:
        """As columns, the ways in which a field can change."""
        field, numbers = self._fields[name], values[self.spec.places[name]]
        if field.kind == Kind.DIRECTION:
            return self._across(numbers)
        if field.kind == Kind.AXES:
            axes, units = field.unflatten(numbers), np.eye(self.spec.spatial)
            turns = (np.outer(a, b) - np.outer(b, a) for a, b in combinations(units, 2))
            return np.column_stack([(turn @ axes).ravel() for turn in turns])
        slides = getattr(field, "slides", 0)
        if slides and self._direction:  # along a common axis or plane, a point moves no shape
            direction = self._common_direction(values)
            return self._across(direction) if slides == 1 else direction[:, None]
        return np.eye(len(numbers))

    def steps(self, values: Array, scale: float) -> Array:
        """The change of the values by each parameter of a step, as columns."""
        blocks = []
        for name, field in self._fields.items():
            ways = self._ways(name, values)
            blocks.append(np.zeros((self.spec.size, ways.shape[1])))
            blocks[-1][self.spec.places[name]] = ways * (scale if field.kind in _SCALED else 1.0)
        return np.hstack(blocks)

    def moved(self, values: Array, change: Array) -> Array:
        """NaN if that is no shape, as with a negative radius."""
        out: Array = values + change
        try:
            for name, field in self._fields.items():
                place = self.spec.places[name]
                if field.kind == Kind.AXES:
                    left, _, right = np.linalg.svd(field.unflatten(out[place]))
                    out[place] = np.ravel(left @ right)
                out[place] = field.parse(field.unflatten(out[place]), self.spec.spatial)
        except (FitError, np.linalg.LinAlgError):
            out[:] = np.nan
        return out

    def anchored(self, values: Array, centroid: Array) -> Array:
        """The same shapes, with a point that can slide put nearest to the centroid."""
        out = np.where(self.is_shared, values, 0.0)
        if self._direction:
            self._mirror = int(np.abs(self._common_direction(values)).argmax())
        for name, field in self._fields.items():
            if getattr(field, "slides", 0) and self._direction:
                place, ways = self.spec.places[name], self._ways(name, values)
                out[place] = centroid + ways @ ((values[place] - centroid) @ ways)
        return out
