"""`Model`: any formula, fitted by orthogonal distance."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array, as_doubles, real_array
from ..errors import FitError
from ..jit.tracing.interpreter import interpret
from ..jit.tracing.symbols import inputs
from .compiled_formula import compiled_formula
from .formula import Formula, Graph
from .loci import MOST_COORDINATES, Explicit, Implicit, Locus, Parametric
from .user_model import FormulaShape, FormulaSpec, Parameter, UserModel

MOST_PARAMETERS = 100  # the solver keeps its matrices on the stack
_RESERVED = {
    *("name", "model", "dimension", "timed", "signed", "is_graph", "field_kinds"),
    *("distance", "project", "at", "coordinate"),
}

Ranges = tuple[tuple[float, float], ...]


class ModelShape(FormulaShape):
    """A fitted `Model`, with each parameter as a field."""

    name, dimension = "model", None

    def distance(self, points: ArrayLike) -> Array:
        """The orthogonal distance of each point, signed if the model has two sides."""
        return self._by_chunks(points, "least_distances")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class PatchShape(ModelShape):
    """A fitted explicit or parametric `Model`, whose points have coordinates of their own."""

    def at(self, *coordinates: ArrayLike) -> Array:
        """The model's points, in all columns, where its formula is given these coordinates."""
        locus: Any = self._spec.compiled_model.locus
        arity = locus.graph.arity
        if len(coordinates) != arity:
            raise FitError(
                f"the formula takes {_counted(arity, 'coordinate')}, not {len(coordinates)}"
            )
        columns = np.broadcast_arrays(*[real_array(c, "a coordinate") * 1.0 for c in coordinates])
        own = inputs("foot", arity)
        known = dict(
            zip([*own, *locus.parameters], [*map(np.ravel, columns), *self._values], strict=True)
        )
        values = np.broadcast_arrays(columns[0].ravel(), *interpret(locus.points_at(own), known))
        return np.stack(values[1:], axis=-1).reshape(*columns[0].shape, locus.dimension)

    def coordinate(self, points: ArrayLike) -> Array:
        """What `at` takes to give each point's projection: one column for each coordinate, if there
        are several."""
        table, is_single = self._rows(points)
        out = np.empty((len(table), self._spec.compiled_model.locus.graph.arity))
        self._measure(as_doubles(table), out, "coordinates")
        found = out[:, 0] if out.shape[1] == 1 else out
        return found[0] if is_single else found


class GraphShape(PatchShape):
    """A fitted explicit `Model`."""

    is_graph = True  # so its axes may have any units, and a plot gives each its own scale


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _checked_range(name: str, given: Any) -> tuple[float, float]:
    ends = real_array(given, f"the range of {name}")
    if ends.shape != (2,) or not -math.inf < ends[0] < ends[1] < math.inf:
        raise FitError(f"the range of {name} must be (low, high), not {given!r:.60}")
    return float(ends[0]), float(ends[1])


class Model(UserModel):
    """A formula in plain NumPy, to fit as a built-in shape is: by orthogonal distance.

    Make one with `explicit`, `implicit` or `parametric`. The function's positional arguments are
    coordinates, one array each. Its keyword-only arguments are the parameters, and their defaults
    are the start.

    >>> import numpy as np, shapefit as sf
    >>> decay = sf.Model.explicit(lambda x, *, a=1.0, b=1.0: a * np.exp(-b * x))
    >>> shape = sf.fit(decay, [(0, 8), (1, 4), (2, 2), (3, 1)]).shape
    >>> round(shape.a, 9), round(shape.b / np.log(2).item(), 9)
    (8.0, 1.0)
    """

    name = "model"

    def __init__(
        self, form: type[Locus], function: Callable[..., Any], ranges: Ranges = ()
    ) -> None:
        super().__init__(Formula(function, "the formula", has_parameters=True))
        self._form, self._ranges = form, ranges
        self.dimension = len(self.formula.coordinates) or None if form is Implicit else None
        if not self.formula.defaults:
            raise FitError(
                "the formula has no parameters; put them after a * in its signature, with their "
                "starts, as in `lambda x, *, a=1.0, b=0.0: a * x + b`"
            )
        if len(self.formula.start) > MOST_PARAMETERS:
            raise FitError(f"a model takes at most {MOST_PARAMETERS} parameters")
        for name in self.formula.defaults:
            if name in _RESERVED or name.startswith("_"):
                raise FitError(f"a shape uses the name {name!r} itself; rename that parameter")

    @classmethod
    def explicit(cls, function: Callable[..., Any]) -> Self:
        """The last column as a function of the others; or the last few, if it returns a tuple.

        >>> import shapefit as sf
        >>> bowl = sf.Model.explicit(lambda x, y, *, c=1.0: c * (x**2 + y**2))
        >>> round(sf.fit(bowl, [(1, 0, 3), (0, 2, 12), (1, 1, 6), (0, 0, 0)]).shape.c, 9)
        3.0
        """
        return cls(Explicit, function)

    @classmethod
    def implicit(cls, function: Callable[..., Any]) -> Self:
        """The curve or surface on which a function of all the columns is zero.

        >>> import shapefit as sf
        >>> hyperbola = sf.Model.implicit(lambda x, y, *, c=1.0: x * y - c)
        >>> round(sf.fit(hyperbola, [(1, 6), (2, 3), (3, 2), (6, 1)]).shape.c, 9)
        6.0
        """
        return cls(Implicit, function)

    @classmethod
    def parametric(cls, function: Callable[..., Any], /, **ranges: tuple[float, float]) -> Self:
        """All the columns as a function of one to three coordinates of the model's own. For each,
        by its name, give the range in which the points lie.

        >>> import numpy as np, shapefit as sf
        >>> arc = sf.Model.parametric(lambda t, *, r=1.0: (r * np.cos(t), r * np.sin(t)), t=(0, 2))
        >>> round(sf.fit(arc, [(5, 0), (4, 3), (3, 4), (0, 5)]).shape.r, 9)
        5.0
        """
        names = Formula(function, "the formula", has_parameters=False).coordinates
        if not 1 <= len(names) <= MOST_COORDINATES:
            raise FitError(
                f"a parametric formula takes 1 to {MOST_COORDINATES} coordinates, and then its "
                "parameters after a *, as in `lambda t, *, r=1.0: ...`"
            )
        if set(ranges) != set(names):
            wanted = ", ".join(f"{name}=(low, high)" for name in names)
            raise FitError(f"give the range of each of the formula's coordinates: {wanted}")
        return cls(
            Parametric, function, tuple(_checked_range(name, ranges[name]) for name in names)
        )

    def __repr__(self) -> str:
        function = self.formula.function
        return f"Model.{self._form.__name__.lower()}({getattr(function, '__name__', function)})"

    def _definition(self) -> Any:
        return self._form, self.formula.function, self._ranges

    def _arity(self, columns: int) -> int:
        return len(self.formula.coordinates) or columns - (self._form is Explicit)

    def _columns_for(self, arity: int, outputs: int) -> int:
        return {Explicit: arity + outputs, Implicit: arity, Parametric: outputs}[self._form]

    def _mismatch(self, columns: int, outputs: int) -> FitError:
        arity = self._arity(columns)
        if self._form is Implicit:
            return FitError(f"an implicit formula must return one value a point, not {outputs}")
        takes = f"the formula takes {_counted(arity, 'coordinate')} and returns {outputs}"
        needed = self._columns_for(arity, outputs)
        if needed <= arity:
            return FitError(f"{takes}; a parametric one returns a tuple of all the columns")
        return FitError(
            f"{takes}, so the points must have {needed} columns, but they have {columns}"
        )

    def _make_spec(self, graph: Graph | None, columns: int) -> FormulaSpec:
        arity, form = self._arity(columns), self._form
        wanted = {Explicit: columns - arity, Implicit: 1, Parametric: columns}[form]
        mismatch = functools.partial(self._mismatch, columns)
        graph = graph or self.formula.opaque(arity, max(wanted, 1), mismatch)
        if len(graph.outputs) != wanted or (form is Parametric and wanted <= arity):
            raise mismatch(len(graph.outputs))
        if form is Parametric:
            locus: Locus = Parametric(graph, columns, self._ranges).with_cells(self.formula.start)
        else:
            locus = form(graph, columns)
        fields = {
            name: Parameter(default.size if default.ndim else None)
            for name, default in self.formula.defaults.items()
        }
        base = {Explicit: GraphShape, Implicit: ModelShape, Parametric: PatchShape}[form]
        return FormulaSpec(self, compiled_formula(locus), base, fields)

    def shape_from(self, parameters: Mapping[str, Any], columns: int | None = None) -> ModelShape:
        """The shape with these parameters, and the defaults of the others.

        >>> import shapefit as sf
        >>> line = sf.Model.explicit(lambda x, *, a=1.0, b=0.0: a * x + b)
        >>> line.shape_from({"b": 2}).at([0, 1]).tolist()
        [[0.0, 2.0], [1.0, 3.0]]
        """
        if columns is None and (arity := len(self.formula.coordinates)):
            outputs = len(self.formula.table(np.ones((arity, 1)), self.formula.start))
            columns = self._columns_for(arity, outputs)
        shape: ModelShape = self._shape_from(parameters, columns)
        return shape
