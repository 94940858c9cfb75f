"""`Vec`: a short vector held in registers, with arithmetic, for compiled code.

Its length is part of its type, so one formula compiles for any dimension, and a loop over
points that uses it still vectorises.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .checked import WORD, access, check_index
from .mistakes import KernelError
from .types import FLOAT, FLOATS, INT, primitive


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


class _VecType(types.Type):  # type: ignore[misc]
    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(f"Vec{size}")


DOUBLE = ir.DoubleType()
FUSED = ("contract",)  # LLVM may fuse a product with a sum, but not reorder
register_model(_VecType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.ArrayType(DOUBLE, kind.size))
)


def _emit(result: Any, kinds: tuple[Any, ...], formula: Callable[..., Any], span: int = 0) -> Any:
    """An operation from a formula on LLVM values, in which each `Vec` is a list.

    With a `span`, the arguments begin with a pointer and an offset, and the formula gets in their
    place the addresses of that many floats.
    """

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        values = [
            cgutils.unpack_tuple(builder, value, kind.size) if isinstance(kind, _VecType) else value
            for kind, value in zip(signature.args, given, strict=True)
        ]
        if span:
            first = access(context, builder, values[0], values[1], WORD(span))
            values[:2] = [[builder.gep(first, [WORD(i)]) for i in range(span)]]
        answer = formula(builder, *values)
        if isinstance(answer, list):
            return cgutils.pack_array(builder, answer, DOUBLE)
        return context.get_dummy_value() if answer is None else answer

    return (result(*kinds) if kinds else None), generate


def _declare(operation: Any, operands: tuple[Any, ...], formula: Callable[..., Any]) -> None:
    lower_builtin(operation, *operands)(_emit(None, (), formula)[1])


def _type_arithmetic(left: Any, right: Any) -> Any:
    kinds = [FLOAT if isinstance(kind, types.Number) else kind for kind in (left, right)]
    vectors = set(kinds) - {FLOAT}
    if len(vectors) == 1 and isinstance(result := vectors.pop(), _VecType):
        return result(*kinds)
    return None


def _by_component(instruction: str) -> Callable[..., Any]:
    def formula(builder: Any, left: Any, right: Any) -> Any:
        size = len(left if isinstance(left, list) else right)
        sides = (side if isinstance(side, list) else [side] * size for side in (left, right))
        pairs = zip(*sides, strict=True)
        return [getattr(builder, instruction)(a, b, flags=FUSED) for a, b in pairs]

    return formula


def _dot(builder: Any, left: Any, right: Any) -> Any:
    total, *products = _by_component("fmul")(builder, left, right)
    for product in products:
        total = builder.fadd(total, product, flags=FUSED)
    return total


def _component(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    """As in Python, a negative index counts from the end."""
    values, size = cgutils.unpack_tuple(builder, given[0]), WORD(signature.args[0].size)
    is_negative = builder.icmp_signed("<", given[1], WORD(0))
    index = builder.select(is_negative, builder.add(given[1], size), given[1])
    check_index(context, builder, index, size, "a vector's component")
    chosen = values[0]
    for i, value in enumerate(values[1:], 1):
        chosen = builder.select(builder.icmp_signed("==", index, index.type(i)), value, chosen)
    return chosen


def _math(builder: Any, name: str, value: Any) -> Any:
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}", [DOUBLE]), [value])


for _operation, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    type_callable(_operation)(lambda _: _type_arithmetic)
    for _operands in ((_VecType, _VecType), (_VecType, types.Float), (types.Float, _VecType)):
        _declare(_operation, _operands, _by_component(_instruction))
for _unary in (operator.neg, abs):
    type_callable(_unary)(lambda _: lambda v: v if isinstance(v, _VecType) else None)
type_callable(operator.matmul)(
    lambda _: lambda u, v: FLOAT if isinstance(u, _VecType) and u == v else None
)
type_callable(operator.getitem)(
    lambda _: lambda v, index: FLOAT(v, INT) if isinstance(v, _VecType) else None
)
_declare(operator.neg, (_VecType,), lambda builder, v: [builder.fneg(x) for x in v])
_declare(abs, (_VecType,), lambda builder, v: [_math(builder, "fabs", x) for x in v])
_declare(operator.matmul, (_VecType, _VecType), _dot)
lower_builtin(operator.getitem, _VecType, types.Integer)(_component)


_Either = TypeVar("_Either", Vec, float)
_gives_vec: Callable[[Any], Callable[..., Vec]] = primitive
_gives_float: Callable[[Any], Callable[..., float]] = primitive


def _gives_either(typer: Any) -> Callable[[Any, _Either, _Either], _Either]:
    return primitive(typer)


def _sized(size: Any) -> Any:
    """The vector type that a constant, or another vector, stands for."""
    return _VecType(size.literal_value) if isinstance(size, types.IntegerLiteral) else size


@_gives_vec
def join(typing: Any, *parts: Any) -> Any:
    """One vector from numbers, vectors and tuples of floats, end to end."""
    parts = tuple(FLOAT if isinstance(part, types.Number) else part for part in parts)
    kinds = types.StarArgTuple.from_types(parts)
    sizes = [
        None if part == FLOAT else part.size if isinstance(part, _VecType) else len(part)
        for part in parts
    ]

    def formula(builder: Any, packed: Any) -> Any:
        values: list[Any] = []
        for part, size in zip(cgutils.unpack_tuple(builder, packed), sizes, strict=True):
            values += [part] if size is None else cgutils.unpack_tuple(builder, part, size)
        return values

    return _emit(_VecType(sum(1 if size is None else size for size in sizes)), (kinds,), formula)


@primitive
def components(typing: Any, v: Any) -> Any:
    """The vector as a tuple, to unpack."""
    return _emit(types.UniTuple(FLOAT, v.size), (v,), lambda _, values: values)


def size_check(size: int, message: str) -> Callable[[Vec], Vec]:
    """An operation that returns its vector, and fails to compile if that has another size."""

    def check(typing: Any, v: Any) -> Any:
        if v != _VecType(size):
            raise KernelError(f"{message}: a Vec{size}, not a {v}")
        return _emit(v, (v,), lambda _, values: values)

    return primitive(check)


@_gives_vec
def head(typing: Any, v: Any) -> Any:
    """All components but the last."""
    return _emit(_VecType(v.size - 1), (v,), lambda _, values: values[:-1])


@_gives_float
def last(typing: Any, v: Any) -> Any:
    """The last component."""
    return _emit(FLOAT, (v,), lambda _, values: values[-1])


@_gives_vec
def load(typing: Any, source: Any, offset: Any, size: Any) -> Any:
    """Read a vector. `size` is a constant, or a vector of that size."""
    kind = _sized(size)

    def formula(builder: Any, cells: Any, _: Any) -> Any:
        return [builder.load(cell) for cell in cells]

    return _emit(kind, (FLOATS, INT, size), formula, span=kind.size)


@primitive
def store(typing: Any, target: Any, offset: Any, v: Any) -> Any:
    """Write a vector."""

    def formula(builder: Any, cells: Any, values: Any) -> None:
        for cell, value in zip(cells, values, strict=True):
            builder.store(value, cell)

    return _emit(types.none, (FLOATS, INT, v), formula, span=v.size)


@_gives_vec
def unit_axis(typing: Any, index: Any, size: Any) -> Any:
    """One at `index` and zero elsewhere; all zero for an index of -1."""
    kind = _sized(size)

    def formula(builder: Any, at: Any, _: Any) -> Any:
        matches = (builder.icmp_signed("==", at, at.type(i)) for i in range(kind.size))
        return [builder.uitofp(match, DOUBLE) for match in matches]

    return _emit(kind, (INT, size), formula)


@_gives_float
def norm(typing: Any, v: Any) -> Any:
    """The Euclidean length."""
    return _emit(FLOAT, (v,), lambda builder, x: _math(builder, "sqrt", _dot(builder, x, x)))


@_gives_vec
def unit(typing: Any, v: Any) -> Any:
    """The vector divided by its length."""

    def formula(builder: Any, values: Any) -> Any:
        inverse = builder.fdiv(DOUBLE(1), _math(builder, "sqrt", _dot(builder, values, values)))
        return _by_component("fmul")(builder, values, inverse)

    return _emit(v, (v,), formula)


@_gives_float
def largest(typing: Any, v: Any) -> Any:
    """The largest component."""

    def formula(builder: Any, values: Any) -> Any:
        best = values[0]
        for value in values[1:]:
            best = builder.select(builder.fcmp_ordered(">", value, best), value, best)
        return best

    return _emit(FLOAT, (v,), formula)


@_gives_either
def choose(typing: Any, condition: Any, u: Any, v: Any) -> Any:
    """`u if condition else v` without a branch, for vectors or floats."""

    def formula(builder: Any, test: Any, yes: Any, no: Any) -> Any:
        if isinstance(yes, list):
            return [builder.select(test, a, b) for a, b in zip(yes, no, strict=True)]
        return builder.select(test, yes, no)

    return _emit(u, (types.boolean, u, u), formula)


@_gives_vec
def cross(typing: Any, u: Any, v: Any) -> Any:
    """The cross product in 3D."""

    def formula(builder: Any, a: Any, b: Any) -> Any:
        pairs = ((1, 2), (2, 0), (0, 1))
        return [builder.fsub(builder.fmul(a[i], b[j]), builder.fmul(a[j], b[i])) for i, j in pairs]

    return _emit(u, (u, u), formula)


@_gives_vec
def into_axes(typing: Any, axes: Any, v: Any) -> Any:
    """The product A·v, where the vector `axes` holds the square matrix A by rows."""

    def formula(builder: Any, cells: Any, x: Any) -> Any:
        return [_dot(builder, cells[i : i + v.size], x) for i in range(0, axes.size, v.size)]

    return _emit(v, (axes, v), formula)


@_gives_vec
def from_axes(typing: Any, axes: Any, v: Any) -> Any:
    """The product Aᵀ·v, which undoes `into_axes` for a rotation."""

    def formula(builder: Any, cells: Any, x: Any) -> Any:
        return [_dot(builder, cells[i :: v.size], x) for i in range(v.size)]

    return _emit(v, (axes, v), formula)


def _triangle(size: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(size) for j in range(i + 1)]


@_gives_vec
def outer(typing: Any, u: Any, v: Any) -> Any:
    """The lower triangle of u·vᵀ, by rows."""
    pairs = _triangle(u.size)

    def formula(builder: Any, a: Any, b: Any) -> Any:
        return [builder.fmul(a[i], b[j], flags=FUSED) for i, j in pairs]

    return _emit(_VecType(len(pairs)), (u, u), formula)


@primitive
def accumulate(typing: Any, sums: Any, terms: Any) -> Any:
    """`sums + terms`, in whatever order lets the loop around it vectorise."""

    def formula(builder: Any, a: Any, b: Any) -> Any:
        flags = ("reassoc", "contract", "nsz")
        if isinstance(a, list):
            return [builder.fadd(x, y, flags=flags) for x, y in zip(a, b, strict=True)]
        return builder.fadd(a, b, flags=flags)

    return _emit(sums, (sums, sums), formula)


@_gives_vec
def symmetric(typing: Any, triangle: Any) -> Any:
    """The whole symmetric matrix, by rows, of a lower triangle."""
    size = int((2 * triangle.size) ** 0.5)
    slot = {pair: k for k, pair in enumerate(_triangle(size))}
    order = [slot[max(i, j), min(i, j)] for i in range(size) for j in range(size)]
    return _emit(_VecType(size * size), (triangle,), lambda _, cells: [cells[k] for k in order])


def picker(indices: Sequence[int]) -> Callable[..., Any]:
    """An operation that makes a vector of these components. Work on the others is dropped."""
    kind = _VecType(len(indices))
    return primitive(lambda typing, v: _emit(kind, (v,), lambda _, x: [x[i] for i in indices]))


@_gives_vec
def forward_substitute(typing: Any, lower: Any, v: Any) -> Any:
    """The solution z of L·z = v, where the vector `lower` holds L by rows, with a unit diagonal."""

    def formula(builder: Any, cells: Any, values: Any) -> Any:
        for i, j in _triangle(v.size):
            if j < i:
                product = builder.fmul(cells[i * v.size + j], values[j], flags=FUSED)
                values[i] = builder.fsub(values[i], product, flags=FUSED)
        return values

    return _emit(v, (lower, v), formula)


@_gives_vec
def sqrt(typing: Any, v: Any) -> Any:
    """The square root of each component."""
    return _emit(v, (v,), lambda builder, values: [_math(builder, "sqrt", x) for x in values])
