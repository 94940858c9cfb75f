"""`Vec`: a short vector held in registers, with arithmetic, for compiled code.

Its length is part of its type, so one formula compiles for any dimension, and a loop over
points that uses it still vectorises.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from numba import types
from numba.core import cgutils

from .mistakes import KernelError
from .types import FLOAT, FLOATS, INT, primitive
from .vector_type import DOUBLE, FUSED, VecType, emit, emit_by_component, emit_dot, emit_math


class Vec(Protocol):
    """`+`, `-`, `*` and `/` work by component, with vectors or numbers; `@` is the dot product."""

    def __add__(self, other: "Vec | float") -> "Vec": ...
    def __sub__(self, other: "Vec | float") -> "Vec": ...
    def __rsub__(self, other: float) -> "Vec": ...
    def __mul__(self, other: "Vec | float") -> "Vec": ...
    def __rmul__(self, other: float) -> "Vec": ...
    def __truediv__(self, other: "Vec | float") -> "Vec": ...
    def __rtruediv__(self, other: float) -> "Vec": ...
    def __matmul__(self, other: "Vec") -> float: ...
    def __neg__(self) -> "Vec": ...
    def __abs__(self) -> "Vec": ...
    def __getitem__(self, index: int) -> float: ...


_Either = TypeVar("_Either", Vec, float)
_gives_vec: Callable[[Any], Callable[..., Vec]] = primitive
_gives_float: Callable[[Any], Callable[..., float]] = primitive


def _gives_either(typer: Any) -> Callable[[Any, _Either, _Either], _Either]:
    return primitive(typer)


def _sized(size: Any) -> Any:
    """The vector type that a constant, or another vector, stands for."""
    return VecType(size.literal_value) if isinstance(size, types.IntegerLiteral) else size


@_gives_vec
def join(typing: Any, *parts: Any) -> Any:
    """One vector from numbers, vectors and tuples of floats, end to end."""
    parts = tuple(FLOAT if isinstance(part, types.Number) else part for part in parts)
    kinds = types.StarArgTuple.from_types(parts)
    sizes = [
        None if part == FLOAT else part.size if isinstance(part, VecType) else len(part)
        for part in parts
    ]

    def formula(builder: Any, packed: Any) -> Any:
        values: list[Any] = []
        for part, size in zip(cgutils.unpack_tuple(builder, packed), sizes, strict=True):
            values += [part] if size is None else cgutils.unpack_tuple(builder, part, size)
        return values

    return emit(VecType(sum(1 if size is None else size for size in sizes)), (kinds,), formula)


@primitive
def components(typing: Any, v: Any) -> Any:
    """The vector as a tuple, to unpack."""
    return emit(types.UniTuple(FLOAT, v.size), (v,), lambda _, values: values)


def size_check(size: int, message: str) -> Callable[[Vec], Vec]:
    """An operation that returns its vector, and fails to compile if that has another size."""

    def check(typing: Any, v: Any) -> Any:
        if v != VecType(size):
            raise KernelError(f"{message}: a Vec{size}, not a {v}")
        return emit(v, (v,), lambda _, values: values)

    return primitive(check)


@_gives_vec
def head(typing: Any, v: Any) -> Any:
    """All components but the last."""
    return emit(VecType(v.size - 1), (v,), lambda _, values: values[:-1])


@_gives_float
def last(typing: Any, v: Any) -> Any:
    """The last component."""
    return emit(FLOAT, (v,), lambda _, values: values[-1])


@_gives_vec
def load(typing: Any, source: Any, offset: Any, size: Any) -> Any:
    """Read a vector. `size` is a constant, or a vector of that size."""
    kind = _sized(size)

    def formula(builder: Any, cells: Any, _: Any) -> Any:
        return [builder.load(cell) for cell in cells]

    return emit(kind, (FLOATS, INT, size), formula, span=kind.size)


@primitive
def store(typing: Any, target: Any, offset: Any, v: Any) -> Any:
    """Write a vector."""

    def formula(builder: Any, cells: Any, values: Any) -> None:
        for cell, value in zip(cells, values, strict=True):
            builder.store(value, cell)

    return emit(types.none, (FLOATS, INT, v), formula, span=v.size)


@_gives_vec
def unit_axis(typing: Any, index: Any, size: Any) -> Any:
    """One at `index` and zero elsewhere; all zero for an index of -1."""
    kind = _sized(size)

    def formula(builder: Any, at: Any, _: Any) -> Any:
        matches = (builder.icmp_signed("==", at, at.type(i)) for i in range(kind.size))
        return [builder.uitofp(match, DOUBLE) for match in matches]

    return emit(kind, (INT, size), formula)


@_gives_float
def norm(typing: Any, v: Any) -> Any:
    """The Euclidean length."""
    return emit(FLOAT, (v,), lambda builder, x: emit_math(builder, "sqrt", emit_dot(builder, x, x)))


@_gives_vec
def unit(typing: Any, v: Any) -> Any:
    """The vector divided by its length."""

    def formula(builder: Any, values: Any) -> Any:
        inverse = builder.fdiv(
            DOUBLE(1), emit_math(builder, "sqrt", emit_dot(builder, values, values))
        )
        return emit_by_component("fmul")(builder, values, inverse)

    return emit(v, (v,), formula)


@_gives_float
def largest(typing: Any, v: Any) -> Any:
    """The largest component."""

    def formula(builder: Any, values: Any) -> Any:
        best = values[0]
        for value in values[1:]:
            best = builder.select(builder.fcmp_ordered(">", value, best), value, best)
        return best

    return emit(FLOAT, (v,), formula)


@_gives_either
def choose(typing: Any, condition: Any, u: Any, v: Any) -> Any:
    """`u if condition else v` without a branch, for vectors or floats."""

    def formula(builder: Any, test: Any, yes: Any, no: Any) -> Any:
        if isinstance(yes, list):
            return [builder.select(test, a, b) for a, b in zip(yes, no, strict=True)]
        return builder.select(test, yes, no)

    return emit(u, (types.boolean, u, u), formula)


@_gives_vec
def cross(typing: Any, u: Any, v: Any) -> Any:
    """The cross product in 3D."""

    def formula(builder: Any, a: Any, b: Any) -> Any:
        pairs = ((1, 2), (2, 0), (0, 1))
        return [builder.fsub(builder.fmul(a[i], b[j]), builder.fmul(a[j], b[i])) for i, j in pairs]

    return emit(u, (u, u), formula)


@_gives_vec
def into_axes(typing: Any, axes: Any, v: Any) -> Any:
    """The product A·v, where the vector `axes` holds the square matrix A by rows."""

    def formula(builder: Any, cells: Any, x: Any) -> Any:
        return [emit_dot(builder, cells[i : i + v.size], x) for i in range(0, axes.size, v.size)]

    return emit(v, (axes, v), formula)


@_gives_vec
def from_axes(typing: Any, axes: Any, v: Any) -> Any:
    """The product Aᵀ·v, which undoes `into_axes` for a rotation."""

    def formula(builder: Any, cells: Any, x: Any) -> Any:
        return [emit_dot(builder, cells[i :: v.size], x) for i in range(v.size)]

    return emit(v, (axes, v), formula)


def _triangle(size: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(size) for j in range(i + 1)]


@_gives_vec
def outer(typing: Any, u: Any, v: Any) -> Any:
    """The lower triangle of u·vᵀ, by rows."""
    pairs = _triangle(u.size)

    def formula(builder: Any, a: Any, b: Any) -> Any:
        return [builder.fmul(a[i], b[j], flags=FUSED) for i, j in pairs]

    return emit(VecType(len(pairs)), (u, u), formula)


@primitive
def accumulate(typing: Any, sums: Any, terms: Any) -> Any:
    """`sums + terms`, in whatever order lets the loop around it vectorise."""

    def formula(builder: Any, a: Any, b: Any) -> Any:
        flags = ("reassoc", "contract", "nsz")
        if isinstance(a, list):
            return [builder.fadd(x, y, flags=flags) for x, y in zip(a, b, strict=True)]
        return builder.fadd(a, b, flags=flags)

    return emit(sums, (sums, sums), formula)


@_gives_vec
def symmetric(typing: Any, triangle: Any) -> Any:
    """The whole symmetric matrix, by rows, of a lower triangle."""
    size = int((2 * triangle.size) ** 0.5)
    slot = {pair: k for k, pair in enumerate(_triangle(size))}
    order = [slot[max(i, j), min(i, j)] for i in range(size) for j in range(size)]
    return emit(VecType(size * size), (triangle,), lambda _, cells: [cells[k] for k in order])


def picker(indices: Sequence[int]) -> Callable[..., Any]:
    """An operation that makes a vector of these components. Work on the others is dropped."""
    kind = VecType(len(indices))
    return primitive(lambda typing, v: emit(kind, (v,), lambda _, x: [x[i] for i in indices]))


@_gives_vec
def forward_substitute(typing: Any, lower: Any, v: Any) -> Any:
    """The solution z of L·z = v, where the vector `lower` holds L by rows, with a unit diagonal."""

    def formula(builder: Any, cells: Any, values: Any) -> Any:
        for i, j in _triangle(v.size):
            if j < i:
                product = builder.fmul(cells[i * v.size + j], values[j], flags=FUSED)
                values[i] = builder.fsub(values[i], product, flags=FUSED)
        return values

    return emit(v, (lower, v), formula)


@_gives_vec
def sqrt(typing: Any, v: Any) -> Any:
    """The square root of each component."""
    return emit(v, (v,), lambda builder, values: [emit_math(builder, "sqrt", x) for x in values])
