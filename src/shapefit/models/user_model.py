"""What `Model` and `ImplicitModel` share: each becomes a class of shapes, as a built-in one is."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..errors import FitError
from ..shapes._fields import Field
from ..shapes._shape import MOST_COLUMNS, Shape, ShapeSpec
from ..solvers.fields import Kind
from .compiled_formula import CompiledFormula
from .formula import Formula, Graph
from .watch import watch


class Parameter(Field[Any]):
    """A plain number, or a vector of `count` of them."""

    kind = Kind.NUMBERS

    def __init__(self, count: int | None = None) -> None:
        self.count, self.rank = count, int(count is not None)

    def size(self, dimension: int) -> int:
        return self.count or 1

    def parse(self, value: Any, dimension: int) -> Array:
        return super().parse(value, self.count or 1)

    def moved(self, value: Any, motion: Any) -> Any:
        raise FitError(
            "a model's formula is in its own coordinates; move the points, and fit again"
        )


class FormulaShape(Shape):
    """A fitted model. It keeps the formula as that was when it was fitted."""

    model: ClassVar["UserModel"]
    most_exact_axes = MOST_COLUMNS
    _spec: "FormulaSpec"

    @property
    def signed(self) -> bool:
        return self._spec.compiled_model.geometry.rows == 1

    def project(self, points: ArrayLike) -> Array:
        """The nearest point to each point."""
        feet = super().project(points)
        if np.isnan(feet).any():
            is_lost = np.isnan(feet).any(axis=-1) & np.isfinite(self._rows(points)[0]).all(axis=-1)
            if is_lost.any():
                raise FitError(
                    f"found no point of the shape near row {is_lost.argmax()}; it may have none"
                )
        return feet

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, FormulaShape):
            return NotImplemented
        is_alike = self.model == other.model and self.dimension == other.dimension
        return is_alike and self._values.tolist() == other._values.tolist()

    __hash__ = Shape.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return FormulaSpec.build, (self._spec, self._values.copy())


class FormulaSpec(ShapeSpec):
    """A model as it was traced, for points with a given number of columns."""

    compiled_model: CompiledFormula

    def __init__(
        self,
        model: "UserModel",
        compiled_model: CompiledFormula,
        base: type[FormulaShape],
        fields: Mapping[str, Parameter],
    ) -> None:
        members = {"name": base.name, "model": model, "dimension": compiled_model.dimension}
        kind = type(
            f"{base.name.title()}Shape",
            (base,),
            {**members, **fields, "__module__": base.__module__},
        )
        super().__init__(kind, compiled_model.dimension)
        self.model, self.compiled_model = model, compiled_model
        self.traced: Graph | None = None  # what tracing gave, even if that was not used
        self._is_plain = not any(field.rank for field in fields.values())
        self.is_unchanged = watch(model.formula.function)

    @property
    def defaults(self) -> Array:
        """The start of a fit. Coefficients need none, and are all one, so that each counts."""
        return np.ones(self.size) if self.model.is_linear else self.model.formula.start

    def __reduce__(self) -> tuple[Any, ...]:
        return UserModel._spec_for, (self.model, self.columns)

    def shape_from(self, given: Mapping[str, Any], what: str) -> Any:
        """The shape with these fields, and the defaults of the others."""
        fields, values = self.kind._fields, {**self.model.formula.defaults, **given}
        if values.keys() != fields.keys():
            raise FitError(
                f"{what} names {', '.join(map(repr, given)) or 'nothing'}, but the "
                f"{self.model.name} has {', '.join(fields)}"
            )
        if self._is_plain and all(
            isinstance(value, float) and math.isfinite(value) for value in given.values()
        ):  # the usual start, whose checks would take longer than a small fit
            return self.build(np.array([values[name] for name in fields]))
        numbers = [field.parse(values[name], self.spatial) for name, field in fields.items()]
        return self.build(np.concatenate(numbers))

    def labels(self) -> list[str]:
        """A name for each number of the fields."""
        return [
            f"{name}[{i}]" if field.rank else name
            for name, field in self.kind._fields.items()
            for i in range(field.size(self.spatial))
        ]


class UserModel:
    """Its function is traced again for each fit, unless that cannot have changed."""

    name: str
    """What messages and stored fits call it."""
    dimension: int | None
    """The number of columns, if the function's arguments tell it."""
    timed = False
    most_exact_axes = MOST_COLUMNS  # of `sigma`; all but one may be
    is_linear = False  # in its parameters, which then have a closed form

    def __init__(self, formula: Formula) -> None:
        self.formula = formula
        self._specs: dict[int, FormulaSpec] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_specs": {}}

    def __hash__(self) -> int:
        return self.formula.key

    def _definition(self) -> Any:
        """Equal for models of one class that are the same."""
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, UserModel):
            return NotImplemented
        return type(self) is type(other) and self._definition() == other._definition()

    def _arity(self, columns: int) -> int:
        """The number of coordinates that the function is given."""
        return len(self.formula.coordinates) or columns

    def _make_spec(self, graph: Graph | None, columns: int) -> FormulaSpec:
        """`graph` is None if the function cannot be traced."""
        raise NotImplementedError

    def _is_current(self, spec: FormulaSpec) -> bool:
        """Whether the function still computes what the spec was made from."""
        return spec.is_unchanged() or self.formula.trace(self._arity(spec.columns)) == spec.traced

    def _spec_for(self, columns: int) -> FormulaSpec:
        spec = self._specs.get(columns)
        if spec is None or not self._is_current(spec):
            if columns > MOST_COLUMNS:
                raise FitError(f"a {self.name} takes at most {MOST_COLUMNS} columns, not {columns}")
            graph = self.formula.trace(self._arity(columns))
            is_usable = graph is not None and self.formula.is_faithful(graph)
            spec = self._make_spec(graph if is_usable else None, columns)
            spec.traced, self._specs[columns] = graph, spec
        return spec

    def _shape_from(self, parameters: Mapping[str, Any], columns: int | None) -> Any:
        if columns is None:
            raise FitError(f"this {self.name} does not tell its number of columns; give it")
        return self._spec_for(columns).shape_from(parameters, "the mapping")
