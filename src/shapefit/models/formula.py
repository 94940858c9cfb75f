"""A user's function as a graph: traced if it can be, and otherwise one opaque node."""

import contextlib
import inspect
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..data.arrays import Array, real_array
from ..errors import FitError
from ..jit.tracing.graph import evaluate, ordered
from ..jit.tracing.interpreter import interpret
from ..jit.tracing.opaque import Opaque
from ..jit.tracing.symbols import TRUTHS, Symbol, Value, as_value, inputs, vector

_PROBES = np.array([0.31, 0.77, 1.3, 2.9, -0.57, -1.9, 41.0, 530.0])  # some lie in any domain
_OFF_START = 0.0137  # a start of 0 or 1 would hide what a function does with that parameter
_AGREEMENT = 1e-6  # of a graph with its function; they differ by rounding, or else altogether


class Graph:
    """A function's outputs, in terms of `arity` coordinates and `size` numbers of a pass's state.
    Graphs are equal if they compute the same."""

    def __init__(self, outputs: Sequence[Value], arity: int, size: int) -> None:
        self.outputs, self.arity, self.size = list(outputs), arity, size
        self._key = arity, size, *[id(v) if type(v) is Symbol else v.hex() for v in outputs]

    def at(self, coordinates: Sequence[Value]) -> Any:
        known = dict(zip(inputs("argument", self.arity), coordinates, strict=True))
        return vector(evaluate(self.outputs, known))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


def _start_of(parameter: inspect.Parameter) -> Array:
    given = 1.0 if parameter.default is parameter.empty else parameter.default
    value = real_array(given, f"the default of {parameter.name}").astype(np.float64)
    if value.ndim > 1 or value.size == 0 or not np.isfinite(value).all():
        raise FitError(
            f"the default of {parameter.name} is its start, and must be a finite number or a "
            f"sequence of them, not {given!r:.60}"
        )
    return value


class Formula:
    """A function of one array a coordinate, which gives a sequence of arrays or constants.

    With `has_parameters`, its keyword-only arguments are those, and it may give one bare array.
    """

    def __init__(self, function: Callable[..., Any], what: str, has_parameters: bool) -> None:
        if not callable(function):
            raise TypeError(f"{what} must be a function of the coordinates")
        self.function, self.what, self._has_parameters = function, what, has_parameters
        try:
            arguments = list(inspect.signature(function).parameters.values())
        except ValueError:  # a built-in one
            arguments = []
        positional = [a for a in arguments if a.kind < a.KEYWORD_ONLY and a.default is a.empty]
        takes_any = any(a.kind == a.VAR_POSITIONAL for a in positional)
        self.coordinates = [] if takes_any else [a.name for a in positional]
        keywords = [a for a in arguments if a.kind == a.KEYWORD_ONLY and has_parameters]
        self.defaults = {a.name: _start_of(a) for a in keywords}
        self.start = np.concatenate([[], *self.defaults.values()], axis=None)
        self._is_pointwise = False
        self.key = id(function) if type(function) is types.FunctionType else 0  # a hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.function, self.what, self._has_parameters)

    def _call(self, coordinates: Sequence[Any], numbers: Any) -> list[Any]:
        parameters, first = {}, 0
        for name, default in self.defaults.items():
            parameters[name] = (
                numbers[first : first + default.size] if default.ndim else numbers[first]
            )
            first += default.size
        result = self.function(*coordinates, **parameters)
        if isinstance(result, tuple | list):
            return list(result)
        own_rank = 0 if type(coordinates[0]) is Symbol else 1
        if isinstance(result, np.ndarray) and result.ndim > own_rank:
            return list(result)
        if not self._has_parameters:
            raise FitError(f"{self.what} must return a sequence of real arrays, or constants")
        return [result]

    def trace(self, arity: int) -> Graph | None:
        """What the function computes now; None if that cannot be told."""
        size = len(self.start)
        # If the fault is the function's own, it comes again when that is given numbers.
        with contextlib.suppress(Exception):
            outputs = self._call(inputs("argument", arity), vector(inputs("state", size)))
            return Graph([as_value(output) for output in outputs], arity, size)
        return None

    def is_faithful(self, graph: Graph) -> bool:
        """A symbol stands for a whole array, which code can tell: as by `np.sum([x, y])`, or by
        changing it in place under a second name."""
        if any(map(_adds_truths, ordered(graph.outputs))):
            return False
        shares = _OFF_START * np.sqrt(np.arange(1, graph.size + 1))
        numbers = self.start + shares * np.where(self.start == 0, 1, self.start)
        probes = np.r_[_PROBES, self.start]  # a formula's features lie where its defaults do
        columns = [np.roll(probes, 2 * axis) * (1 + axis / 10) for axis in range(graph.arity)]
        symbols = inputs("argument", graph.arity) + inputs("state", graph.size)
        known = dict(zip(symbols, [*columns, *numbers], strict=True))
        traced = np.broadcast_arrays(probes, *interpret(graph.outputs, known))[1:]
        with contextlib.suppress(Exception):
            table = self.table(columns, numbers)
            return len(table) == len(traced) and _agree(table, np.array(traced))
        return False

    def table(self, coordinates: Iterable[Any], numbers: Array) -> Array:
        """The function's own results, one a row. It gets copies, which it may change."""
        columns = np.array(np.broadcast_arrays(*map(np.atleast_1d, coordinates)), np.float64)
        with np.errstate(all="ignore"):  # callers look for values that are not finite
            values = self._call(list(columns), numbers.copy())
        table = np.empty((len(values), columns.shape[1]))
        try:
            for row, value in zip(table, values, strict=True):
                np.copyto(row, value, "same_kind")
        except (TypeError, ValueError) as error:
            raise FitError(
                f"{self.what} must return real arrays, one value a point, or constants: {error}"
            ) from None
        return table

    def opaque(self, arity: int, count: int, mismatch: Callable[[int], FitError]) -> Graph:
        """The graph that calls the function itself, for `count` results."""

        def call(*arguments: Any) -> Array:
            coordinates, numbers = arguments[:arity], np.array(arguments[arity:], np.float64)
            table = self.table(coordinates, numbers)
            if len(table) != count:
                raise mismatch(len(table))
            if not self._is_pointwise and table.shape[1] > len(_PROBES):
                self._check_pointwise(coordinates, numbers, table)
            return table

        arguments = inputs("argument", arity) + inputs("state", len(self.start))
        return Graph(Opaque(call).results(arguments, count), arity, len(self.start))

    def _check_pointwise(self, coordinates: Sequence[Any], numbers: Array, table: Array) -> None:
        columns, third = np.broadcast_arrays(*coordinates), table.shape[1] // 3
        for rows in (slice(third), slice(-third, None)):
            if not _agree(table[:, rows], self.table([c[rows] for c in columns], numbers)):
                raise FitError(
                    f"{self.what} must treat each point alone, but a point's value depends on the "
                    "others; work out such things as x.mean() before the fit"
                )
        self._is_pointwise = True


def _adds_truths(symbol: Symbol) -> bool:
    """To NumPy that is "or", unless one was made a number first, of which a graph has no trace."""
    return symbol.operation == "add" and all(
        type(term) is Symbol and term.operation in TRUTHS for term in symbol.arguments
    )


def _agree(expected: Array, found: Array) -> bool:
    """Wherever the expected values are finite."""
    with np.errstate(all="ignore"):
        sizes = np.where(np.isfinite(expected), abs(expected), 0)
        allowed = _AGREEMENT * (sizes + np.median(sizes, axis=1, keepdims=True))
        return bool(np.all((abs(found - expected) <= allowed) | ~np.isfinite(expected)))
