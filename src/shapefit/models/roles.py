"""What a formula tells of its parameters, so that starts can be drawn in the points' own units.

In a·exp(−((x − m) / w)²), m is a place on the first axis, w has that axis's unit, and a enters
linearly. Units follow from dimensional analysis: the terms of a sum share one, and the argument of
a function such as exp has none.
"""

from typing import Any

import numpy as np

from ..data.arrays import Array
from ..jit.compiler import inlined
from ..jit.memory import Matrix, after, as_matrix
from ..jit.tracing.derivatives import derivatives
from ..jit.tracing.graph import ordered
from ..jit.tracing.symbols import Symbol, Value, inputs, is_constant
from ..solvers.state import FunctionTable
from .loci import Explicit, Locus, Parametric

# The columns of a parameter's row. From `POWERS` on are the powers of each axis's unit in its own.
IS_LINEAR, PLACE_AXIS, POWERS = range(3)
NO_AXIS = -1

_KEEP_UNIT = ("add", "subtract", "negative", "absolute", "fmod", "where")
_COMPARE = ("less", "less_equal", "equal", "arctan2")
_DIGITS = 6  # powers are simple fractions, and what lies beyond is rounding


def _balances(outputs: list[Value], units: dict[Any, Array], none: Array) -> list[Array]:
    """Add each symbol to `units`, as powers of the inputs' units. Return those that must vanish."""
    balances = [none]

    def unit_of(value: Value) -> Array:
        return units[value] if type(value) is Symbol else none

    for symbol in ordered(outputs, units):
        operation, arguments = symbol.operation, symbol.arguments
        own, unit = [unit_of(a) for a in arguments], none
        if operation in _KEEP_UNIT or operation in _COMPARE:
            terms = arguments[operation == "where" :]
            alike = [unit_of(term) for term in terms if not is_constant(term, 0)] or [none]
            balances += [other - alike[0] for other in alike[1:]]
            unit = alike[0] if operation in _KEEP_UNIT else none
        elif operation in ("multiply", "divide"):
            unit = own[0] + own[1] * (1 if operation == "multiply" else -1)
        elif operation == "power" and type(arguments[1]) is float:
            unit = own[0] * arguments[1]
        elif operation == "sqrt":
            unit = own[0] / 2
        else:
            balances += own
        units[symbol] = unit
    return balances


def _powers(locus: Locus, axes: list[Any]) -> Array:
    """Of the axes' units, in each parameter's. `axes` holds the value that lies along each."""
    graph, d = locus.graph, locus.dimension
    basis, none = np.eye(d + graph.size), np.zeros(d + graph.size)
    own = [none] * graph.arity if isinstance(locus, Parametric) else basis[: graph.arity]
    units = dict(zip(inputs("argument", graph.arity), own, strict=True))
    units.update(zip(locus.parameters, basis[d:], strict=True))
    balances = _balances(graph.outputs, units, none)
    balances += [units.get(value, none) - basis[axis] for axis, value in enumerate(axes)]
    table = np.nan_to_num(balances)
    powers = np.linalg.lstsq(table[:, d:], -table[:, :d])[0]
    return np.asarray(powers.round(_DIGITS), np.float64)


def _roles_of(locus: Locus) -> Array:
    """A row for each parameter."""
    graph = locus.graph
    coordinates = [] if isinstance(locus, Parametric) else inputs("argument", graph.arity)
    axes = [*coordinates, *graph.outputs][: locus.dimension]
    differences = {
        frozenset(s.arguments) for s in ordered(axes + graph.outputs) if s.operation == "subtract"
    }
    table: Array = np.c_[np.zeros(graph.size), np.full(graph.size, NO_AXIS), _powers(locus, axes)]
    linear: set[Symbol] = set()
    for row, parameter in zip(table, locus.parameters, strict=True):
        slopes = derivatives(axes, parameter)
        for axis, (value, slope) in enumerate(zip(axes, slopes, strict=True)):
            if is_constant(slope, 1) or {value, parameter} in differences:
                row[PLACE_AXIS] = axis
        if isinstance(locus, Explicit) and (linear | {parameter}).isdisjoint(ordered(slopes)):
            row[IS_LINEAR] = True
            linear.add(parameter)
    return table


def forms_of(locus: Locus, constraint: Array) -> Array:
    """What a formula's function table holds as its `forms`."""
    is_graph_in_plane = isinstance(locus, Explicit) and locus.dimension == 2
    return np.concatenate([constraint, [is_graph_in_plane], _roles_of(locus)], axis=None)


@inlined
def is_plane_graph(model: FunctionTable) -> bool:
    return model.forms[model.size * model.size] != 0


@inlined
def roles_in(model: FunctionTable) -> Matrix:
    first = after(model.forms, model.size * model.size + 1)
    roles: Matrix = as_matrix(first, model.size, POWERS + model.dimension)
    return roles
