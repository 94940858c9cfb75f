"""Pointers and small matrices, for compiled code.

They stand in for NumPy arrays inside kernels, where arrays cost several times the compile
time. Nothing here checks a bound. The protocols describe the types to readers and to mypy.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)


class Floats(Protocol):
    """A pointer to float64 values."""

    def __getitem__(self, index: int) -> float: ...
    def __setitem__(self, index: int, value: float) -> None: ...


class Integers(Protocol):
    """A pointer to int64 values."""

    def __getitem__(self, index: int) -> int: ...
    def __setitem__(self, index: int, value: int) -> None: ...


class Matrix(Protocol):
    """A row-major view of float64 values."""

    data: Floats
    rows: int
    columns: int

    def __getitem__(self, index: tuple[int, int]) -> float: ...
    def __setitem__(self, index: tuple[int, int], value: float) -> None: ...


class Composite(types.Type):  # type: ignore[misc]
    """A type whose attributes have the types in `members`."""

    members: dict[str, Any]


@infer_getattr
class _Members(AttributeTemplate):  # type: ignore[misc]
    key = Composite

    def generic_resolve(self, owner: Composite, name: str) -> Any:
        return owner.members.get(name)


class _MatrixType(Composite):
    pass


INT, FLOAT = types.int64, types.float64
FLOATS, INTEGERS, MATRIX = (
    types.CPointer(FLOAT),
    types.CPointer(INT),
    _MatrixType("shapefit.Matrix"),
)
ARRAY = types.Array(FLOAT, 1, "C", readonly=True)
TABLE = types.Array(FLOAT, 2, "C", readonly=True)
INTEGER_ARRAY = types.Array(INT, 1, "C", readonly=True)
MATRIX.members = {"data": FLOATS, "rows": INT, "columns": INT}
register_model(_MatrixType)(
    lambda manager, kind: models.StructModel(manager, kind, list(kind.members.items()))
)
lower_getattr_generic(_MatrixType)(
    lambda _, builder, kind, value, name: builder.extract_value(
        value, list(kind.members).index(name)
    )
)


def primitive(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Declare an operation that emits LLVM code directly, and so compiles in no time."""
    declared: Callable[..., Any] = intrinsic(prefer_literal=True)(typer)
    return declared


def _cell(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    row, column = (
        context.cast(builder, builder.extract_value(arguments[1], i), signature.args[1][i], INT)
        for i in range(2)
    )
    data, columns = (builder.extract_value(arguments[0], member) for member in (0, 2))
    return builder.gep(data, [builder.add(builder.mul(row, columns), column)], inbounds=True)


type_callable(operator.getitem)(lambda _: lambda owner, index: FLOAT if owner == MATRIX else None)
type_callable(operator.setitem)(
    lambda _: (
        lambda owner, index, value: types.none(owner, index, FLOAT) if owner == MATRIX else None
    )
)
lower_builtin(operator.getitem, _MatrixType, types.BaseTuple)(
    lambda context, builder, *call: builder.load(_cell(context, builder, *call))
)


@lower_builtin(operator.setitem, _MatrixType, types.BaseTuple, types.Float)  # type: ignore[untyped-decorator]
def _set_cell(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _cell(context, builder, signature, arguments))
    return context.get_dummy_value()


@primitive
def as_matrix(typing: Any, data: Any, rows: Any, columns: Any) -> Any:
    """View memory as a matrix."""
    return MATRIX(FLOATS, INT, INT), lambda _, builder, __, members: cgutils.make_anonymous_struct(
        builder, members
    )


@primitive
def scratch(typing: Any, count: Any) -> Any:
    """Uninitialised floats on the stack, until the function returns. Never call it in a loop."""
    return FLOATS(INT), lambda _, builder, __, sizes: builder.alloca(ir.DoubleType(), sizes[0])


@primitive
def scratch_integers(typing: Any, count: Any) -> Any:
    """As `scratch`, for integers."""
    return INTEGERS(INT), lambda _, builder, __, sizes: builder.alloca(ir.IntType(64), sizes[0])


@primitive
def scratch_matrix(typing: Any, rows: Any, columns: Any) -> Any:
    """As `scratch`, for a matrix."""

    def generate(context: Any, builder: Any, signature: Any, sizes: Any) -> Any:
        data = builder.alloca(ir.DoubleType(), builder.mul(*sizes))
        return cgutils.make_anonymous_struct(builder, [data, *sizes])

    return MATRIX(INT, INT), generate


@primitive
def after(typing: Any, pointer: Any, count: Any) -> Any:
    """The pointer that lies `count` values further on."""
    return pointer(pointer, INT), lambda _, builder, __, given: builder.gep(given[0], given[1:])


@primitive
def copy(typing: Any, source: Any, target: Any, count: Any) -> Any:
    """Copy `count` values."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        cgutils.raw_memmove(builder, given[1], given[0], given[2], source.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.none(source, source, INT), generate


@primitive
def clear(typing: Any, target: Any, count: Any) -> Any:
    """Set `count` values to zero."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        cgutils.memset(builder, given[0], builder.mul(given[1], given[1].type(8)), 0)
        return context.get_dummy_value()

    return types.none(target, INT), generate


@primitive
def data_of(typing: Any, array: Any) -> Any:
    """The pointer to a contiguous array's values; null if it has none."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        view = context.make_array(array)(context, builder, given[0])
        empty = cgutils.is_null(builder, view.nitems)
        return builder.select(empty, view.data.type(None), view.data)

    return types.CPointer(array.dtype)(array), generate


def reinterpreter(target: Any) -> Callable[..., Any]:
    """An operation that reads the bits of its argument as the type `target`."""

    def reinterpret(typing: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            kind = context.get_value_type(target)
            from_pointer, to_pointer = (
                isinstance(t, ir.PointerType) for t in (given[0].type, kind)
            )
            if from_pointer == to_pointer:
                return builder.bitcast(given[0], kind)
            return (builder.inttoptr if to_pointer else builder.ptrtoint)(given[0], kind)

        return target(types.unliteral(value)), generate

    return primitive(reinterpret)


bits_of = reinterpreter(INT)  # of a float, or a pointer's address
float_from_bits = reinterpreter(FLOAT)
floats_at = reinterpreter(FLOATS)
integers_at = reinterpreter(INTEGERS)
