"""A model's routines, compiled on demand. The solvers see it as they see a built-in shape."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..jit.compiler import address_of
from ..jit.memory import Floats, as_matrix, copy, data_of, scratch_matrix
from ..jit.records import span_of
from ..jit.tracing.sweeps import sweep
from ..jit.tracing.symbols import Value
from ..solvers import state, status
from ..solvers.compiled_model import CompiledModel
from ..solvers.fields import Kind
from ..solvers.geometry import Geometry
from ..solvers.traced.passes import symbols, traced_pass
from . import descent, equation, optimize, passes
from .formula import Graph
from .loci import Contact, Equation, Locus
from .starts.roles import forms_of, roles_of
from .variants import Variant, split_name

_MOST_REMEMBERED = 128  # formulas, so that a model made anew in a loop is not prepared anew
_IN_PASSES: Any = None  # a formula that the geometry lacks, as its passes are traced whole

# With no frame, pivots are small as a rule, and summing again doubles the time of a fit.
_WEAK_PIVOT = 1e-6  # two such still leave the coefficients nine digits

_OF_CONTACT: dict[str, Callable[[Contact, bool], list[Value]]] = {
    "formula_equations": passes.formula_equations,
    "residuals": lambda contact, _: [*contact.foot, *contact.rows.flat],
}
_OF_NEAREST_CONTACT: dict[str, Callable[[Contact], list[Value]]] = {
    "least_distances": lambda contact: [contact.distance],
    "nearest": lambda contact: list(contact.foot),
    "coordinates": lambda contact: list(contact.coordinates),
}


def _geometry(locus: Locus, sample_size: int, solve_minimal: Any = None) -> Geometry:
    size = locus.graph.size

    def retract(fields: Floats, delta: Floats, out: Floats) -> None:
        for i in range(size):
            out[i] = fields[i] + delta[i]

    def canonicalize(fields: Floats, result: state.ResultBuffer, out: Floats) -> int:
        copy(fields, out, size)
        return status.OK

    return Geometry(
        pose=_IN_PASSES,
        measure=_IN_PASSES,
        retract=retract,
        canonicalize=canonicalize,
        rows=locus.codimension,
        solve_minimal=solve_minimal,
        sample_size=sample_size,
        span=0,
    )


class CompiledFormula(CompiledModel):
    """Its fields are the parameters, and a step is added to them. See `Variant` for the names of
    its passes."""

    _solvers: dict[str, tuple[Any, Any]] = {  # noqa: RUF012
        "solve": (optimize.solve, state.SOLVE),
        "optimize": (optimize.optimize, state.OPTIMIZE),
        "restrict": (descent.restrict, state.RESTRICT),
    }

    def __init__(self, locus: Locus, geometry: Geometry | None = None) -> None:
        self.locus, size = locus, locus.graph.size
        geometry = geometry or _geometry(locus, -(-size // locus.codimension))
        super().__init__(locus.dimension, geometry, [(Kind.NUMBERS, size)], size)
        self._constraint = np.zeros((size, size))  # only an equation has one
        self._passes: list[Any] = []  # one that NumPy runs must outlive its address

    def _own_members(self) -> dict[str, Any]:
        return {"is_formula": True, "forms": span_of(self._forms)}

    @functools.cached_property
    def roles(self) -> Array:
        return roles_of(self.locus)

    @functools.cached_property
    def _forms(self) -> Array:
        return forms_of(self.locus, self._constraint, self.roles)

    def pass_sizes(self, name: str) -> tuple[int, int]:
        if name.endswith("formula_equations"):
            return self.size + self.dimension, (self.size + 1) ** 2 + descent.TOTALS_SIZE
        return super().pass_sizes(name)

    def _compile(self, name: str, weighted: bool = False) -> int:
        if name in self._solvers:
            return address_of(*self._solvers[name])
        if name in ("retract", "canonicalize", "solve_minimal"):
            return super()._compile(name)
        outputs = self._outputs(name, weighted)
        if outputs is None:
            return 0
        self._passes.append(traced_pass(outputs, self.dimension, self.error_width((name,))))
        return address_of(self._passes[-1], state.PASS)

    def _outputs(self, name: str, weighted: bool) -> list[Value] | None:
        """Of the pass with this name, if there is one."""
        (variant, routine), point = split_name(name), symbols("point", self.dimension)
        locus, errors = variant.locus(self.locus), variant.factor(self.locus)
        if routine == "distances":
            return [locus.distance(point, errors)]
        if routine == "normal_equations":
            return passes.normal_equations(locus, weighted)
        if routine == "start_equations":
            rough = locus.rough_contact(point, Variant("shared").factor(locus))
            return rough and passes.formula_equations(rough, weighted)
        if routine in _OF_NEAREST_CONTACT:
            return _OF_NEAREST_CONTACT[routine](locus.nearest_contact(point))
        if routine not in _OF_CONTACT:
            return None  # its work is part of another routine
        return _OF_CONTACT[routine](locus.contact(point, errors), weighted)


def _minimal_solver(features: Graph, constraint: Array) -> Any:
    size = len(constraint)
    tabulate = sweep(features.at(symbols("point", features.arity)), {"point": features.arity})

    def solve_minimal(points: Floats, normals: Floats, out: Floats) -> bool:
        design = scratch_matrix(size - 1, size)
        tabulate(size - 1, design.data, points)
        return equation.solve_sample(design, as_matrix(data_of(constraint), size, size), out)

    return solve_minimal


class CompiledEquation(CompiledFormula):
    """Of features·a = 0."""

    _solvers = CompiledFormula._solvers | {
        "solve": (equation.solve, state.SOLVE),
        "refine": (equation.refine, state.OPTIMIZE),
    }

    def __init__(self, features: Graph, constraint: Array) -> None:
        size, d = len(constraint), features.arity
        locus = Equation(Graph([symbols("state", size) @ features.outputs], d, size), d)
        super().__init__(locus, _geometry(locus, size - 1, _minimal_solver(features, constraint)))
        self._graph, self._constraint, self.features = features, constraint, size
        self.layout = state.result_layout(self)

    def _own_members(self) -> dict[str, Any]:
        return super()._own_members() | {"weak_pivot": _WEAK_PIVOT}

    def pass_sizes(self, name: str) -> tuple[int, int]:
        return (0, 2 * self.size**2 + 3) if name == "scatter" else super().pass_sizes(name)

    def _outputs(self, name: str, weighted: bool) -> list[Value] | None:
        point = symbols("point", self.dimension)
        if name == "scatter":
            return passes.feature_scatter(self._graph, weighted)
        if name == "rescatter":
            return passes.feature_rescatter(self._graph, weighted)
        if name == "values":
            return list(self.locus.values_at(point))
        return super()._outputs(name, weighted)


compiled_formula = functools.lru_cache(_MOST_REMEMBERED)(CompiledFormula)


@functools.lru_cache(_MOST_REMEMBERED)
def compiled_equation(features: Graph, constraint: bytes) -> CompiledEquation:
    return CompiledEquation(features, np.frombuffer(constraint).reshape(len(features.outputs), -1))
