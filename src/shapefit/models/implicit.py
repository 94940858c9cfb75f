"""`ImplicitModel`: an equation that is linear in its coefficients."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array, real_array
from ..errors import FitError
from .compiled_formula import compiled_equation
from .formula import Formula, Graph
from .implicit_shape import ImplicitShape
from .user_model import FormulaSpec, Parameter, UserModel

MOST_FEATURES = 100  # the solver keeps its matrices on the stack

# Of the constraint's largest cell.
_ASYMMETRY = 1e-12  # more than a product of matrices leaves
_ROUNDING = 1e-15  # of an eigenvalue


def _checked_constraint(constraint: ArrayLike) -> Array:
    c = real_array(constraint, "the constraint").astype(np.float64)
    if c.ndim != 2 or c.shape[0] != c.shape[1] or c.size == 0:
        raise FitError(f"the constraint must be a square matrix, not of shape {c.shape}")
    if not np.isfinite(c).all():
        raise FitError("the constraint must be finite")
    if abs(c - c.T).max() > _ASYMMETRY * abs(c).max():
        raise FitError("the constraint must be symmetric; (C + C.T) / 2 states the same condition")
    if np.linalg.eigvalsh(c)[-1] <= _ROUNDING * abs(c).max():
        raise FitError("no vector satisfies the constraint aᵀCa = 1: C has no positive eigenvalue")
    symmetric: Array = np.ascontiguousarray((c + c.T) / 2)
    symmetric.setflags(write=False)
    return symmetric


def parse_fixed_coefficients(fixed: Mapping[str, Any], count: int) -> tuple[Array, int]:
    """The fixed coefficients, NaN where free, and the degrees of freedom that remain."""
    if others := [name for name in fixed if name != "coefficients"]:
        raise FitError(f"there is no field {others[0]!r}; only coefficients can be fixed")
    given = np.array(fixed.get("coefficients", [None] * count), object)
    if given.shape != (count,):
        raise FitError(f"fixed coefficients must be {count} numbers, with None for each free one")
    values = real_array([np.nan if v is None else v for v in given], "coefficients") * 1.0
    is_free, sets_scale = np.isnan(values), bool(np.nan_to_num(values).any())
    if np.isinf(values).any() or not (is_free.any() or sets_scale):
        raise FitError(f"fixed coefficients must be finite, and not all zero: {values}")
    return values, int(is_free.sum()) - (not sets_scale)


class _EquationSpec(FormulaSpec):
    def parse_fixed(self, fixed: Mapping[str, Any]) -> tuple[Array, int]:
        return parse_fixed_coefficients(fixed, self.size)


class ImplicitModel(UserModel):
    """The model features(x, y, ...)·a = 0, with aᵀCa = 1.

    `features` takes one array a coordinate and returns a sequence of arrays or constants.
    `constraint` is C, the identity by default. The default method, "direct", minimises the squares
    of features·a; "geometric" minimises those of the orthogonal distances.

    >>> import shapefit as sf
    >>> parabola = sf.ImplicitModel(lambda x, y: (x * x, y, 1))
    >>> a = sf.fit(parabola, [(0, 1), (1, 3), (2, 9), (3, 19)]).shape.coefficients
    >>> (a / -a[1]).round(9).tolist()
    [2.0, -1.0, 1.0]
    """

    name, is_linear = "implicit model", True

    def __init__(
        self, features: Callable[..., Sequence[ArrayLike]], constraint: ArrayLike | None = None
    ) -> None:
        super().__init__(Formula(features, "features", has_parameters=False))
        self.dimension = len(self.formula.coordinates) or None
        self._constraint = None if constraint is None else _checked_constraint(constraint)

    @property
    def features(self) -> Callable[..., Sequence[ArrayLike]]:
        """The function, as it was given."""
        return self.formula.function

    @property
    def constraint(self) -> Array | None:
        """C, or None for the identity."""
        return self._constraint

    def __repr__(self) -> str:
        return f"ImplicitModel({getattr(self.features, '__name__', self.features)})"

    def _definition(self) -> Any:
        return self.features, None if self._constraint is None else self._constraint.tolist()

    def _make_spec(self, graph: Graph | None, columns: int) -> FormulaSpec:
        if graph is None:
            count = len(self.formula.table(np.ones((columns, 1)), np.empty(0)))
            changed = "features must return the same number of arrays on every call"
            graph = self.formula.opaque(columns, count, lambda _: FitError(changed))
        count = len(graph.outputs)
        if not 2 <= count <= MOST_FEATURES:
            raise FitError(f"a model takes 2 to {MOST_FEATURES} features, but this has {count}")
        constraint = np.eye(count) if self._constraint is None else self._constraint
        if len(constraint) != count:
            raise FitError(
                f"the constraint has the wrong size: {count} features need a {count}×{count} "
                f"matrix, not one of shape {constraint.shape}"
            )
        compiled_model = compiled_equation(graph, constraint.tobytes())
        return _EquationSpec(
            self, compiled_model, ImplicitShape, {"coefficients": Parameter(count)}
        )

    def shape_from(
        self, parameters: Mapping[str, Any], columns: int | None = None
    ) -> ImplicitShape:
        """The shape with these `coefficients`. A function of `*x` needs `columns` too."""
        shape: ImplicitShape = self._shape_from(parameters, columns or self.dimension)
        return shape
