"""What a formula tells of its parameters, so that starts can be drawn in the points' own units.

In a·exp(−((x − m) / w)²), m is a place on the first axis, w has that axis's unit, and a enters
linearly. Units follow from dimensional analysis: the terms of a sum share one, and the argument of
a function such as exp has none. The three make one term of the formula, and a search moves the
parameters of a term together.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...jit.compiler import inlined
from ...jit.memory import Matrix, after, as_matrix
from ...jit.tracing.derivatives import derivatives
from ...jit.tracing.graph import ordered
from ...jit.tracing.interpreter import interpret
from ...jit.tracing.symbols import Symbol, Value, inputs, is_constant
from ...solvers.state import FunctionTable
from ..loci import Explicit, Locus, Parametric
from .probing import probe

# The columns of a parameter's row. From `POWERS` on are the powers of each axis's unit in its own.
IS_LINEAR, PLACE_AXIS, TERM, FREQUENCY_FACTOR, FREQUENCY_POWER, PERIOD, WIDTH_POWER = range(7)
POWERS = WIDTH_POWER + 1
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


def frequencies_of(locus: Locus, values: Array) -> tuple[Array, Array, NDArray[np.intp]]:
    """How each parameter p sets the angular frequency, factor·p^power, of its slowest wave; and
    along which axis. The power is 1 or -1; or 0 where it sets none."""
    coordinates, size = inputs("argument", locus.graph.arity), len(values)
    factors, powers, axes = np.full(size, np.nan), np.zeros(size), np.zeros(size, np.intp)
    given = dict.fromkeys(coordinates, 0.0) | dict(zip(locus.parameters, values, strict=True))
    for axis, coordinate in enumerate(coordinates if locus.is_wave else []):
        rates = derivatives(locus.phases, coordinate)
        for (i, parameter), power in itertools.product(enumerate(locus.parameters), (1, -1)):
            doubling = {parameter: np.array([_DOMINANT, 2 * _DOMINANT]) ** power}
            for rate in interpret(rates, given | doubling):
                low, high = abs(np.broadcast_to(rate, 2)) / _DOMINANT
                if low > 0 and np.isclose(high, 2 * low, atol=0) and not low > factors[i]:
                    factors[i], powers[i], axes[i] = low, power, axis
    return factors, powers, axes


def _mark_terms(table: Array, reads: Sequence[frozenset[int]], waves: Sequence[Any]) -> None:
    """Mark the linear parameters, and give each parameter the number of its term.

    A parameter's slope `reads` some parameters, and holds some `waves`. Linear ones share a term if
    both are the same, and an offset has none.
    """
    linear, numbers = set[int](), dict[Any, int]()
    table[:, TERM] = range(len(table))
    for i, read in enumerate(reads):
        if read.isdisjoint(linear | {i}):
            linear.add(i)
            table[i, IS_LINEAR] = True
            table[[i, *read], TERM] = numbers.setdefault((read, waves[i]), i if read else NO_TERM)


def _traced_roles(locus: Locus, table: Array) -> None:
    graph, numbers = locus.graph, {parameter: i for i, parameter in enumerate(locus.parameters)}
    coordinates = [] if isinstance(locus, Parametric) else inputs("argument", graph.arity)
    axes = [*coordinates, *graph.outputs][: locus.dimension]
    differences = {
        frozenset(s.arguments) for s in ordered(axes + graph.outputs) if s.operation == "subtract"
    }
    table[:, POWERS:] = _powers(locus, axes)
    table[:, FREQUENCY_FACTOR], table[:, FREQUENCY_POWER], _ = frequencies_of(
        locus, np.ones(len(table))
    )
    reads, waves = [], []
    for row, parameter in zip(table, locus.parameters, strict=True):
        slopes = derivatives(axes, parameter)
        for axis, (value, slope) in enumerate(zip(axes, slopes, strict=True)):
            if is_constant(slope, 1) or {value, parameter} in differences:
                row[PLACE_AXIS] = axis
        turns = [turn for turn in derivatives(locus.phases, parameter) if not is_constant(turn, 0)]
        if turns and all(type(turn) is float for turn in turns):
            row[PERIOD] = 2 * np.pi / min(map(abs, turns))
        parts = ordered(slopes)
        reads.append(frozenset(numbers[part] for part in parts if part in numbers))
        waves.append(frozenset(locus.phases).intersection(parts))
    if isinstance(locus, Explicit):
        _mark_terms(table, reads, waves)


def _mark_widths(table: Array, arity: int) -> None:
    """A graph's width, or a rate or frequency, has the inputs' unit alone, and is no place."""
    of_inputs, of_outputs = np.hsplit(table[:, POWERS:], [arity])
    is_width = (table[:, PLACE_AXIS] == NO_AXIS) & (table[:, IS_LINEAR] == 0)
    table[:, WIDTH_POWER] = of_inputs.sum(axis=1) * (is_width & ~of_outputs.any(axis=1))


def roles_of(locus: Locus) -> Array:
    """A row for each parameter."""
    table = np.zeros((locus.graph.size, POWERS + locus.dimension))
    table[:, PLACE_AXIS], table[:, TERM] = NO_AXIS, range(len(table))
    if not locus.is_opaque:
        _traced_roles(locus, table)
    elif isinstance(locus, Explicit) and (probed := probe(locus)):
        _mark_terms(table, probed.reads, [None] * len(table))
        rows, axes = np.nonzero(probed.is_place & (table[:, [IS_LINEAR]] == 0))
        table[rows, PLACE_AXIS] = axes
        table[:, POWERS:] = probed.powers
    if isinstance(locus, Explicit):
        _mark_widths(table, locus.graph.arity)
    return table


def has_features(locus: Locus, roles: Array) -> bool:
    """Whether it is a graph that may have what a few points do not show: a peak, step or wave."""
    has_place = bool(np.isin(roles[:, PLACE_AXIS], range(locus.graph.arity)).any())
    return isinstance(locus, Explicit) and (has_place or locus.is_wave or locus.is_opaque)


def forms_of(locus: Locus, constraint: Array, roles: Array) -> Array:
    """What a formula's function table holds as its `forms`."""
    flags = np.array([isinstance(locus, Explicit), locus.is_wave, has_features(locus, roles)])
    return np.concatenate([constraint, flags, roles], axis=None)


@inlined
def is_graph(model: FunctionTable) -> bool:
    return model.forms[model.size * model.size] != 0


@inlined
def is_wave(model: FunctionTable) -> bool:
    return model.forms[model.size * model.size + 1] != 0


@inlined
def may_hide_features(model: FunctionTable) -> bool:
    return model.forms[model.size * model.size + 2] != 0


@inlined
def roles_in(model: FunctionTable) -> Matrix:
    first = after(model.forms, model.size * model.size + 3)
    roles: Matrix = as_matrix(first, model.size, POWERS + model.dimension)
    return roles
