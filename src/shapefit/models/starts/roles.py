"""What a formula tells of its parameters, so that starts can be drawn in the points' own units.

In a·exp(−((x − m) / w)²), m is a place on the first axis, w has that axis's unit, and a enters
linearly. Units follow from dimensional analysis: the terms of a sum share one, and the argument of
a function such as exp has none. The three make one term of the formula, and a search moves the
parameters of a term together.
"""

from typing import Any

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import inlined
from ...jit.memory import Matrix, after, as_matrix
from ...jit.tracing.derivatives import derivatives
from ...jit.tracing.graph import ordered
from ...jit.tracing.interpreter import interpret
from ...jit.tracing.symbols import Symbol, Value, inputs, is_constant
from ...solvers.state import FunctionTable
from ..loci import Explicit, Locus, Parametric

# The columns of a parameter's row. From `POWERS` on are the powers of each axis's unit in its own.
IS_LINEAR, PLACE_AXIS, TERM, FREQUENCY_FACTOR, FREQUENCY_POWER, PERIOD, POWERS = range(7)
NO_AXIS = NO_TERM = -1

_KEEP_UNIT = ("add", "subtract", "negative", "absolute", "fmod", "where")
_COMPARE = ("less", "less_equal", "equal", "arctan2")
_DIGITS = 6  # powers are simple fractions, and what lies beyond is rounding
_DOMINANT = 2.0**100  # a frequency so high that all else in its phase is lost beside it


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


def frequencies_of(locus: Locus, values: Array) -> tuple[Array, Array]:
    """How each parameter p sets the angular frequency, factor·p^power, of its slowest wave along
    the first axis. The power is 1 or -1; or 0 where it sets none."""
    x, factors, powers = (
        inputs("argument", locus.graph.arity),
        np.full(len(values), np.nan),
        0 * values,
    )
    rates = derivatives(locus.phases, x[0])
    for i, parameter in enumerate(locus.parameters if rates else []):
        for power in (1, -1):
            known = dict.fromkeys(x, 0.0) | dict(zip(locus.parameters, values, strict=True))
            known[parameter] = np.array([_DOMINANT, 2 * _DOMINANT]) ** power
            for rate in interpret(rates, known):
                low, high = abs(np.broadcast_to(rate, 2)) / _DOMINANT
                if low > 0 and np.isclose(high, 2 * low, atol=0):
                    factors[i], powers[i] = np.fmin(factors[i], low), power
    return factors, powers


def _terms(locus: Locus, slopes: dict[Symbol, list[Value]]) -> list[int]:
    """A number for each parameter. `slopes` has those of the linear ones, which share a term if
    they multiply the same waves and the same other parameters; an offset has none."""
    places = {parameter: i for i, parameter in enumerate(locus.parameters)}
    terms, numbers = list(places.values()), dict[Any, int]()
    for parameter, slope in slopes.items():
        parts = ordered(slope)
        read = frozenset(places[part] for part in parts if part in places)
        waves = frozenset(map(id, locus.phases)).intersection(map(id, parts))
        term = numbers.setdefault((read, waves), places[parameter] if read else NO_TERM)
        for i in (places[parameter], *read):
            terms[i] = term
    return terms


def roles_of(locus: Locus) -> Array:
    """A row for each parameter."""
    graph = locus.graph
    coordinates = [] if isinstance(locus, Parametric) else inputs("argument", graph.arity)
    axes = [*coordinates, *graph.outputs][: locus.dimension]
    differences = {
        frozenset(s.arguments) for s in ordered(axes + graph.outputs) if s.operation == "subtract"
    }
    table: Array = np.c_[np.zeros((graph.size, POWERS)), _powers(locus, axes)]
    table[:, PLACE_AXIS] = NO_AXIS
    linear: dict[Symbol, list[Value]] = {}
    for row, parameter in zip(table, locus.parameters, strict=True):
        slopes = derivatives(axes, parameter)
        for axis, (value, slope) in enumerate(zip(axes, slopes, strict=True)):
            if is_constant(slope, 1) or {value, parameter} in differences:
                row[PLACE_AXIS] = axis
        turns = [abs(s) for s in derivatives(locus.phases, parameter) if not is_constant(s, 0)]
        if turns and all(type(turn) is float for turn in turns):
            row[PERIOD] = 2 * np.pi / min(turns)
        if isinstance(locus, Explicit) and {*linear, parameter}.isdisjoint(ordered(slopes)):
            row[IS_LINEAR], linear[parameter] = True, slopes
    table[:, TERM] = _terms(locus, linear)
    table[:, FREQUENCY_FACTOR], table[:, FREQUENCY_POWER] = frequencies_of(
        locus, np.ones(graph.size)
    )
    return table


def forms_of(locus: Locus, constraint: Array, roles: Array) -> Array:
    """What a formula's function table holds as its `forms`."""
    return np.concatenate([constraint, [locus.is_plane_graph, locus.is_wave], roles], axis=None)


@inlined
def is_plane_graph(model: FunctionTable) -> bool:
    return model.forms[model.size * model.size] != 0


@inlined
def is_wave(model: FunctionTable) -> bool:
    return model.forms[model.size * model.size + 1] != 0


@inlined
def roles_in(model: FunctionTable) -> Matrix:
    first = after(model.forms, model.size * model.size + 2)
    roles: Matrix = as_matrix(first, model.size, POWERS + model.dimension)
    return roles


@inlined
def has_places(model: FunctionTable) -> bool:
    """Whether a parameter is a place on the first axis, as that of a peak or a step is."""
    roles, found = roles_in(model), False
    for i in range(model.size):
        found |= roles[i, PLACE_AXIS] == 0
    return found
