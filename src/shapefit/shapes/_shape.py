"""What all built-in shapes share."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import FrozenInstanceError
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array, as_doubles, as_point_or_points, real_array, slices
from ..data.sources import CHUNK
from ..data.threads import run_tasks
from ..errors import FitError
from ..jit.mistakes import KernelError
from ..solvers.compiled_model import CompiledModel
from ..solvers.evaluate import measure_points
from ..solvers.fields import Kind
from ..solvers.geometry import Geometry
from ._fields import Field
from ._motion import motion_of

MOST_COLUMNS = 16  # code is compiled for each dimension, and its size grows as the cube
_new = object.__new__


class ShapeSpec:
    """A shape class for points with a given number of columns."""

    def __init__(self, kind: "type[Shape]", columns: int) -> None:
        self.kind, self.columns = kind, columns
        self.spatial = columns - kind.timed
        self.places: dict[str, slice] = {}
        self.size = 0
        for name, field in kind._fields.items():
            self.places[name] = slice(self.size, self.size + field.size(self.spatial))
            self.size = self.places[name].stop

    def __reduce__(self) -> tuple[Any, ...]:
        return spec_of, (self.kind, self.columns)

    @functools.cached_property
    def compiled_model(self) -> CompiledModel:
        kind = self.kind
        if self.columns > MOST_COLUMNS:
            raise FitError(f"this takes at most {MOST_COLUMNS} columns, but got {self.columns}")
        layout = [(field.kind, field.size(self.spatial)) for field in kind._fields.values()]
        freedom = sum(field.freedom(self.spatial) for field in kind._fields.values())
        return CompiledModel(self.columns, kind._geometry(self.columns), layout, freedom)

    def public_fields(self) -> dict[str, tuple[Kind, int]]:
        """Each field's kind and size. One that is derived has as many numbers as features."""
        fields = self.kind._fields
        return {
            name: (
                kind,
                fields[name].size(self.spatial) if name in fields else self.compiled_model.features,
            )
            for name, kind in self.kind.field_kinds.items()
        }

    def parse_fixed(self, fixed: Mapping[str, Any]) -> tuple[Array, int]:
        """The fixed numbers, NaN where free, and the degrees of freedom that remain."""
        kind, freedom = self.kind, self.compiled_model.freedom
        values = np.full(self.size, np.nan)
        try:
            for name, value in fixed.items():
                if name not in kind._fields:
                    raise FitError(f"there is no field {name!r}")
                field = kind._fields[name]
                if field.fixed_with and field.fixed_with not in fixed:
                    raise FitError(f"a fixed {name} needs its {field.fixed_with} fixed too")
                values[self.places[name]] = field.parse(value, self.spatial)
                freedom -= field.freedom(self.spatial)
            kinds = {kind.field_kinds[name] for name in fixed}
            if kind.timed and Kind.POSITION in kinds and Kind.TIME not in kinds:
                raise FitError("a fixed point needs its time fixed too")
        except FitError as error:
            raise FitError(f"{error}; {kind.name} can hold {', '.join(kind._fields)}") from None
        return values, freedom

    def min_points(self, freedom: int) -> int:
        """The fewest points that can fix this many degrees of freedom."""
        return max(-(-freedom // self.compiled_model.geometry.rows), 1)

    def build(self, values: Array) -> Any:
        """The shape with these numbers, unchecked. It takes the array over."""
        shape = _new(self.kind)
        # Read-only. Keywords here would cost a quarter of a small fit.
        values.setflags(False)  # type: ignore[call-arg]
        members = shape.__dict__
        members["_spec"], members["_values"] = self, values
        return shape


_specs: dict[tuple[type, int], ShapeSpec] = {}


def spec_of(kind: "type[Shape]", columns: int) -> ShapeSpec:
    return _specs.get((kind, columns)) or _specs.setdefault(
        (kind, columns), ShapeSpec(kind, columns)
    )


def _restore(kind: "type[Shape]", columns: int, values: list[float]) -> Any:
    return spec_of(kind, columns).build(np.array(values))


class Shape:
    """A shape is a frozen value: it compares, hashes and pickles by its fields."""

    name: ClassVar[str]
    """As the command line and the verbs take it."""
    dimension: ClassVar[int | None]
    """The columns that its points have; None for any number from 2."""
    timed: ClassVar[bool] = False
    """Whether the last column is time."""
    field_kinds: ClassVar[dict[str, Kind]]
    """What each field measures, by its name."""

    # A subclass declares its fields, and gives a `_distance` or a `_geometry`.
    _fields: ClassVar[dict[str, Field[Any]]]
    _methods: ClassVar[tuple[str, ...]] = ("geometric",)  # the first is the default
    _outline_method: ClassVar[str | None] = None  # for a closed outline that has no optimum
    _advice: ClassVar[dict[int, str]] = {}  # what to try, by the status of a failed fit
    _grows: ClassVar[str | None] = None  # the length to which an offset is added
    _distance: ClassVar[Callable[..., Any]]  # of a point and the fields, in plain NumPy
    _spec: ShapeSpec
    _values: Array

    def __init_subclass__(cls) -> None:
        own = {name: field for name, field in vars(cls).items() if isinstance(field, Field)}
        cls._fields = own or getattr(cls, "_fields", {})
        for name, field in own.items():
            setattr(cls, name, field.as_property())
        if own and not (hasattr(cls, "name") and hasattr(cls, "dimension")):
            raise KernelError(f"the shape {cls.__name__} needs a name and a dimension")
        if "field_kinds" not in vars(cls):
            cls.field_kinds = {name: field.kind for name, field in cls._fields.items()}

    @classmethod
    def _geometry(cls, columns: int) -> Geometry:
        """By default, all of it follows from `_distance`."""
        from ._traced import traced_geometry  # which shapes with their own formulas never load

        return traced_geometry(spec_of(cls, columns), cls._distance)

    def _assign(self, *values: Any) -> None:
        """Check and store the fields, in their order."""
        columns = self.dimension or real_array(values[0], "point").size + self.timed
        if columns < 2:
            raise FitError(f"a {self.name} needs at least 2 coordinates")
        spec = spec_of(type(self), columns)
        pairs = zip(self._fields.values(), values, strict=True)
        numbers = np.concatenate([field.parse(value, spec.spatial) for field, value in pairs])
        self.__dict__.update(spec.build(numbers).__dict__)

    @property
    def signed(self) -> bool:
        """Whether the shape has two sides, so that its distances have a sign."""
        return self._spec.columns <= MOST_COLUMNS and self._spec.compiled_model.geometry.rows == 1

    @staticmethod
    def _unfixed(values: Array, factors: Array) -> dict[str, ArrayLike]:
        """Least errors for fields that the shape's symmetry leaves free, which derivatives miss.

        Each shape has a row of `values`, and a factor that times its transpose is their
        covariance. It gets a row of bounds, which are zero where the derivatives will do.
        """
        return {}

    @staticmethod
    def _public_numbers(values: Any) -> Array:
        """Those of the public fields, in order. `values` may have a column for each of many."""
        return np.asarray(values)

    def _rows(self, points: ArrayLike) -> tuple[Any, bool]:
        """The points as a table, and whether they were one bare point."""
        return as_point_or_points(points, self._spec.columns, self.name)

    def _coordinate(self, points: ArrayLike, origin: Array, direction: Array) -> Array:
        table, is_single = self._rows(points)
        along: Array = (table - origin) @ direction
        return along[0] if is_single else along

    def _measure(self, points: Array, out: Array, routine: str = "distances") -> None:
        """Run a `measure_pass` over contiguous points."""
        compiled_model = self._spec.compiled_model
        measure_points.run(
            compiled_model.link(()), compiled_model.routine(routine), points, self._values, out
        )

    def _by_chunks(self, points: ArrayLike, routine: str) -> Array:
        table, is_single = self._rows(points)
        out = np.empty(table.shape if routine == "nearest" else len(table))
        if len(table) <= CHUNK:
            self._measure(as_doubles(table), out, routine)
        else:
            parts = slices(len(table), CHUNK)
            run_tasks(
                lambda i: self._measure(as_doubles(table[parts[i]]), out[parts[i]], routine),
                len(parts),
            )
        return out[0] if is_single else out

    def distance(self, points: ArrayLike) -> Array:
        """Each point's orthogonal distance: positive outside, where the shape has two sides."""
        return self._by_chunks(points, "distances")

    def project(self, points: ArrayLike) -> Array:
        """The nearest point of the shape to each point."""
        return self._by_chunks(points, "nearest")

    def transformed(self, matrix: ArrayLike) -> Self:
        """The shape moved by a homogeneous matrix that keeps angles.

        >>> import shapefit as sf
        >>> sf.Circle((1, 0), 3).transformed([[0, -2, 10], [2, 0, 0], [0, 0, 1]])
        Circle(center=[10.0, 2.0], radius=6.0)
        """
        motion, shape = motion_of(matrix, self._spec.spatial), object.__new__(type(self))
        shape._assign(*(f.moved(getattr(self, name), motion) for name, f in self._fields.items()))
        return shape

    def offset(self, distance: float) -> Self:
        """The parallel shape at this distance: outward, or on the positive side, if it is positive.

        >>> import shapefit as sf
        >>> sf.Circle((1, 0), 3).offset(-0.5)
        Circle(center=[1.0, 0.0], radius=2.5)
        """
        number = real_array(distance, "distance")
        if number.shape or not np.isfinite(number):
            raise FitError(f"distance must be one finite number, not {distance!r:.60}")
        fields = {name: getattr(self, name) for name in self._fields}
        shape = object.__new__(type(self))
        shape._assign(*(fields | self._offset_fields(float(number))).values())
        return shape

    def _offset_fields(self, distance: float) -> dict[str, Any]:
        """Those that `offset` changes."""
        if self._grows is None:
            raise FitError(f"a shape parallel to this {self.name} is no {self.name}")
        size = getattr(self, self._grows)
        if size + distance <= 0:
            raise FitError(
                f"an offset of {distance:g} leaves nothing of a {self._grows} of {size:g}"
            )
        return {self._grows: size + distance}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Shape):
            return NotImplemented
        return self._spec is other._spec and self._values.tolist() == other._values.tolist()

    def __hash__(self) -> int:
        return hash((self.name, *self._values.tolist()))

    def __repr__(self) -> str:
        fields = (f"{name}={np.asarray(getattr(self, name)).tolist()}" for name in self.field_kinds)
        return f"{type(self).__name__}({', '.join(fields)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self._spec.columns, self._values.tolist())

    def __setattr__(self, name: str, value: Any) -> None:
        raise FrozenInstanceError(f"cannot assign to {name!r}: shapes are frozen")
