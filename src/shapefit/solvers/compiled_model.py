"""Compile a shape's routines on demand, and link them with the solvers into function tables."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..jit import second_core
from ..jit.compiler import address_of
from ..jit.records import record_dtype, span_of
from . import fixed_fields, optimize, passes, quadrics, refine, solve, state
from .fields import Kind
from .geometry import Geometry
from .starts.search import search

_FUNCTION_TABLE = record_dtype(state.FunctionTable)
_SOLVERS: dict[str, tuple[Any, Any]] = {
    "solve": (solve.solve, state.SOLVE),
    "optimize": (optimize.optimize, state.OPTIMIZE),
    "refine": (refine.refine, state.REFINE),
    "restrict": (fixed_fields.restrict, state.RESTRICT),
    "search": (search, state.SEARCH),
}
_FORMULAS = {
    "estimate": state.ESTIMATE,
    "from_coefficients": state.CONVERT,
    "guess": state.GUESS,
    "solve_minimal": state.SOLVE_MINIMAL,
    "retract": state.RETRACT,
    "canonicalize": state.CANONICALIZE,
    "confine": state.CONFINE,
}

# Shares of a diagonal cell. The scatter is summed again if one pivot is lost, or two are weak.
LOST_PIVOT = 1e-7  # leaves a closed form nine digits
_WEAK_PIVOT = 1e-4  # the errors of two multiply
_WEAK_PIVOT_OF_PLANE = 1e-2  # a hyperplane's normal needs the digits of both; a line needs neither


class CompiledModel:
    """One shape in one dimension, as the compiled solvers see it."""

    def __init__(
        self,
        dimension: int,
        geometry: Geometry,
        layout: list[tuple[Kind, int]],
        freedom: int,
    ) -> None:
        """`layout` gives the kind and size of each field."""
        self.dimension, self.geometry, self.freedom = dimension, geometry, freedom
        self.kinds = np.array([kind for kind, size in layout for _ in range(size)], np.int64)
        self.axes = np.array([axis for _, size in layout for axis in range(size)], np.int64)
        self.size = len(self.kinds)
        self.spatial = dimension - int(Kind.TIME in self.kinds)
        self.forms = quadrics.forms_of(geometry.quadratics, dimension)
        self.features = len(self.forms)
        self._tables = np.concatenate([self.forms, *(geometry.constraints or ())], axis=None)
        self.layout = state.result_layout(self)
        self.has_closed_form = bool(geometry.estimate or geometry.constraints)
        self._function_tables: list[NDArray[np.void]] = []  # compiled code holds their addresses
        self.routine = functools.cache(self._compile)
        self.link = functools.cache(self._link)

    def pass_sizes(self, name: str) -> tuple[int, int]:
        """How many floats a summing pass reads as its state, and writes."""
        if name in ("scatter", "rescatter"):
            return self.features**2, self.features**2 + 1
        return self.size, (self.freedom + 1) ** 2 + 1

    def error_width(self, routines: tuple[str, ...]) -> int:
        """The numbers in a row of the errors that these routines read."""
        d = self.dimension
        return d * (d + 1) // 2 if any("correlated" in name for name in routines) else d

    def _own_members(self) -> dict[str, Any]:
        """Of the `FunctionTable`, for a subclass to set."""
        return {}

    def _compile(self, name: str, weighted: bool = False) -> int:
        """The address of the `FunctionTable`'s routine of this name; zero if there is none."""
        geometry, d = self.geometry, self.dimension
        if name in _SOLVERS:
            return address_of(*_SOLVERS[name])
        if name in _FORMULAS:
            formula = getattr(geometry, name)
            if formula is None and geometry.constraints and name == "estimate":
                return address_of(quadrics.estimate, state.ESTIMATE)
            if formula is None and geometry.from_coefficients and name == "solve_minimal":
                formula = quadrics.minimal_solver(geometry, d, self.features)
            return address_of(formula, _FORMULAS[name], vectorize=name == "guess") if formula else 0
        if name in ("scatter", "rescatter"):
            again = name == "rescatter"
            loop = passes.scatter_pass(geometry, d, self.features, weighted=weighted, again=again)
            return address_of(loop, state.PASS, vectorize=True)
        if name == "residuals":
            loop = passes.residual_pass(geometry, d, self.freedom + 1)
            return address_of(loop, state.PASS, vectorize=not geometry.linear)
        if name in ("distances", "nearest"):
            loop = passes.measure_pass(geometry, d, name)
            weighted = False
        else:
            # These sum the sigma points, which have weights; "shared" is for errors that all share.
            weighted |= geometry.linear and name in ("normal_equations", "shared_equations")
            pose, row, rows, error_width = geometry.pose, geometry.row, geometry.rows, 0
            if name != "normal_equations":
                error_width = self.error_width((name,))
                if geometry.axis_row and error_width == d:
                    row, rows = geometry.axis_row, d
                else:
                    from .traced.flat_errors import whitened_formulas  # which loads the tracer

                    pose, row = whitened_formulas(geometry, d, error_width)
            assert row
            loop = passes.gram_pass(
                d,
                self.freedom + 1,
                pose,
                row,
                rows=rows,
                weighted=weighted,
                error_width=error_width,
                root_step=geometry.root_step,
            )
        return address_of(loop, state.PASS, vectorize=True)

    def _link(
        self,
        routines: tuple[str, ...],
        weighted: bool = False,
        method: int = 0,
        lost_pivot: float = LOST_PIVOT,
    ) -> int:
        """The address of a `FunctionTable` with these routines compiled."""
        geometry = self.geometry
        tasks = [functools.partial(self.routine, name, weighted) for name in routines]
        with second_core.sharing(tasks):
            addresses = {name: task() for name, task in zip(routines, tasks, strict=True)}
        weak_pivot = _WEAK_PIVOT_OF_PLANE if geometry.linear else _WEAK_PIVOT
        members = {
            "dimension": self.dimension,
            "spatial": self.spatial,
            "size": self.size,
            "kinds": span_of(self.kinds),
            "axes": span_of(self.axes),
            "freedom": self.freedom,
            "rows": geometry.rows,
            "features": self.features,
            "forms": span_of(self._tables),
            "span": geometry.span,
            "linear": geometry.linear,
            "sides": geometry.sides,
            "folds": geometry.folds,
            "method": method,
            "direction_count": geometry.directions,
            "variants": geometry.variants,
            "finalists": geometry.finalists,
            "lost_pivot": lost_pivot,
            "weak_pivot": weak_pivot if geometry.rows == 1 else 0.0,
            "error_width": self.error_width(routines),
            **self._own_members(),
            **addresses,
        }
        function_table = np.zeros(1, _FUNCTION_TABLE)
        for name, value in members.items():
            slot = name.rpartition(" ")[2]  # words before it name a variant
            function_table["weighted_equations" if slot == "shared_equations" else slot] = value
        self._function_tables.append(function_table)
        return int(function_table.ctypes.data)
