"""Walk a graph; and the nodes that are not arithmetic: loops, and sums over points."""

import collections
import hashlib
import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .symbols import Symbol, Value, apply, inputs, node, where

IS_POINT = node("is_point")  # false in the lanes that pad the last group of points


def ordered(outputs: Iterable[Value], known: Container[Any] = ()) -> list[Any]:
    """Every symbol that the outputs need beyond the `known` ones, each after its arguments."""
    done: dict[Symbol, None] = {}
    stack = [(value, False) for value in outputs][::-1]
    while stack:  # a long sum is deeper than Python's recursion
        value, is_ready = stack.pop()
        if is_ready:
            done[value] = None
        elif type(value) is Symbol and value not in done and value not in known:
            stack += [(value, True), *[(a, False) for a in value.arguments[::-1]]]
    return list(done)


def evaluate(
    outputs: Sequence[Value],
    known: Mapping[Any, Any],
    compute: Callable[..., Any] = apply,
    order: Sequence[Any] = (),
) -> list[Any]:
    """The outputs, by `compute(operation, *arguments)`. By default that builds a new graph, with
    the values in `known` in the place of their symbols. `order` saves finding `ordered` again."""
    values = dict(known)
    for symbol in order or ordered(outputs, known):
        arguments = [values[a] if type(a) is Symbol else a for a in symbol.arguments]
        values[symbol] = compute(symbol.operation, *arguments)
    return [values[value] if type(value) is Symbol else value for value in outputs]


def digest(outputs: Sequence[Value]) -> str:
    """The same in every process, and only for the same graph."""
    lines: list[str] = []

    def describe(operation: Any, *arguments: Any) -> int:
        lines.append(f"{operation!r}{arguments!r}")
        return len(lines)

    lines.append(repr(evaluate(outputs, {}, describe)))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


class Item(NamedTuple):
    """The operation that takes one result of a node that has several."""

    place: int


class Loop:
    """The operation of `iterate`. Its arguments are the first state, then what the body reads."""

    def __init__(self, parameters: list[Symbol], body: list[Value], limit: int) -> None:
        """`body` is the next state, then whether it is the last, in terms of `parameters`."""
        self.parameters, self.body, self.limit = parameters, body, limit
        self.size, self._order = len(body) - 1, ordered(body, set(parameters))

    def step(self, arguments: Sequence[Any], compute: Callable[..., Any]) -> list[Any]:
        known = dict(zip(self.parameters, arguments, strict=True))
        return evaluate(self.body, known, compute, self._order)

    def __repr__(self) -> str:
        return f"Loop({self.limit}, {digest([*self.parameters, *self.body])})"


def iterate(
    step: Callable[..., tuple[Sequence[Value], Value]], state: Sequence[Value], limit: int
) -> list[Any]:
    """Repeat `state, is_done = step(*state)` for each point, at most `limit` times.

    Loops do not nest, and derivatives do not pass through them.
    """
    carried = inputs("carried", len(state))
    following, is_done = step(*carried)
    body, varying = [*following, is_done], set(carried)
    for symbol in ordered(body):
        if type(symbol.operation) is not Loop and _reads_any(symbol, varying):
            varying.add(symbol)
    used = [a for symbol in ordered(body) if symbol in varying for a in symbol.arguments]
    outer = list(dict.fromkeys(a for a in used + body if type(a) is Symbol and a not in varying))
    # The body gets parameters of its own, so that it stays whole if its arguments are replaced.
    places = inputs("outer", len(outer))
    body = evaluate(body, dict(zip(outer, places, strict=True)))
    loop = node(Loop(carried + places, body, limit), *state, *outer)
    return [node(Item(i), loop) for i in range(len(state))]


def _reads_any(symbol: Symbol, symbols: set[Symbol]) -> bool:
    return any(type(a) is Symbol and a in symbols for a in symbol.arguments)


def _monomial(value: Value) -> tuple[float, collections.Counter[Symbol]]:
    """A product's constant, and how often each of its other factors occurs."""
    if type(value) is float:
        return value, collections.Counter()
    if value.operation not in ("multiply", "negative"):
        return 1.0, collections.Counter([value])
    constant, factors = -1.0 if value.operation == "negative" else 1.0, collections.Counter[Any]()
    for part, others in map(_monomial, value.arguments):
        constant, factors = constant * part, factors + others
    return constant, factors


class Sums:
    """Weighted sums over the points. A point with no weight may hold anything."""

    def __init__(self, weight: Value = 1.0) -> None:
        self._weight = weight
        self._is_present = IS_POINT if type(weight) is float else IS_POINT & (weight != 0)
        self._known: dict[Any, tuple[float, Value]] = {}

    def _masked(self, value: Value) -> Value:
        return where(self._is_present, value, 0.0)

    def count(self) -> Value:
        """Of the points with weight; NaN if a weight is negative."""
        return node("total", self._masked(where(self._weight > 0, 1.0, math.nan)))

    def of_products(self, a: Value, b: Value) -> Value:
        """Σ weight·a·b. Products that differ only by a constant, as x²·y and 2xy·x, share a sum."""
        constant, factors = _monomial(a * b)
        if constant == 0:
            return 0.0
        key = frozenset((id(factor), power) for factor, power in factors.items())
        if key not in self._known:
            term = self._masked(self._weight * a) * self._masked(b)
            self._known[key] = constant, node("total", term)
        first, total = self._known[key]
        return constant / first * total

    def gram(self, rows: Sequence[Sequence[Value]]) -> list[Value]:
        """Σ weight·row·rowᵀ, by rows."""
        columns = range(len(rows[0]))
        lower = {
            (i, j): sum((self.of_products(row[i], row[j]) for row in rows), 0.0)
            for i in columns
            for j in range(i + 1)
        }
        return [lower[max(i, j), min(i, j)] for i in columns for j in columns]
