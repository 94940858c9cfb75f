"""Pointers and small matrices, for compiled code.

They stand in for NumPy arrays inside kernels, where arrays cost several times the compile
time. Only the checked mode tests their bounds. The protocols describe the types to readers and
to mypy.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

from .checked import WORD, access, bare_pointer, check_index, make_pointer, moved_pointer
from .types import (
    BOOL,
    FLOAT,
    FLOATS,
    INT,
    MATRIX,
    VOID,
    MatrixType,
    PointerType,
    pointer_to,
    primitive,
)


class Floats(Protocol):
    """A pointer to floats."""

    def __getitem__(self, index: int) -> float: ...
    def __setitem__(self, index: int, value: float) -> None: ...


class Integers(Protocol):
    """A pointer to integers."""

    def __getitem__(self, index: int) -> int: ...
    def __setitem__(self, index: int, value: int) -> None: ...


class Matrix(Protocol):
    """A row-major view of float64 values."""

    data: Floats
    rows: int
    columns: int

    def __getitem__(self, index: tuple[int, int]) -> float: ...
    def __setitem__(self, index: tuple[int, int], value: float) -> None: ...


register_model(MatrixType)(
    lambda manager, kind: models.StructModel(manager, kind, list(kind.members.items()))
)
lower_getattr_generic(MatrixType)(
    lambda _, builder, kind, value, name: builder.extract_value(
        value, list(kind.members).index(name)
    )
)


def _element_of(owner: Any, index: Any) -> Any:
    """The type of `owner[index]`, or None if that is not ours to say."""
    if isinstance(owner, PointerType) and isinstance(index, types.Integer):
        return owner.element
    is_cell = owner == MATRIX and isinstance(index, types.BaseTuple) and len(index) == 2
    return FLOAT if is_cell and all(isinstance(i, types.Integer) for i in index) else None


def _cell(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    owner, index = signature.args[:2]
    if owner != MATRIX:
        return access(
            context, builder, given[0], context.cast(builder, given[1], index, INT), WORD(1)
        )
    row, column = (
        context.cast(builder, builder.extract_value(given[1], i), index[i], INT) for i in range(2)
    )
    data, rows, columns = cgutils.unpack_tuple(builder, given[0], 3)
    check_index(context, builder, row, rows, "a matrix row")
    check_index(context, builder, column, columns, "a matrix column")
    return access(context, builder, data, builder.add(builder.mul(row, columns), column), WORD(1))


def _get_cell(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    cell = _cell(context, builder, signature, given)
    return context.unpack_value(builder, signature.return_type, cell)


def _set_cell(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    context.pack_value(
        builder, signature.args[2], given[2], _cell(context, builder, signature, given)
    )
    return context.get_dummy_value()


def _type_assignment(owner: Any, index: Any, value: Any) -> Any:
    element = _element_of(owner, index)
    return None if element is None else VOID(owner, index, element)


type_callable(operator.getitem)(lambda _: _element_of)
type_callable(operator.setitem)(lambda _: _type_assignment)
for _owner_and_index in ((MatrixType, types.BaseTuple), (PointerType, types.Integer)):
    lower_builtin(operator.getitem, *_owner_and_index)(_get_cell)
    lower_builtin(operator.setitem, *_owner_and_index, types.Any)(_set_cell)


@primitive
def as_matrix(typing: Any, data: Any, rows: Any, columns: Any) -> Any:
    """View memory as a matrix."""
    return MATRIX(FLOATS, INT, INT), lambda _, builder, __, members: cgutils.make_anonymous_struct(
        builder, members
    )


def _on_stack(context: Any, builder: Any, element: Any, count: Any) -> Any:
    return make_pointer(builder, builder.alloca(context.get_data_type(element), count), count)


def scratch_of(dtype: Any) -> Callable[..., Any]:
    """An operation that gives uninitialised numbers on the stack, until the function returns.

    Never call it in a loop, nor for more than some thousands of numbers.
    """
    kind = pointer_to(dtype)

    def generate(context: Any, builder: Any, signature: Any, sizes: Any) -> Any:
        return _on_stack(context, builder, kind.element, sizes[0])

    return primitive(lambda typing, count: (kind(INT), generate))


@primitive
def scratch_matrix(typing: Any, rows: Any, columns: Any) -> Any:
    """As `scratch`, for a matrix."""

    def generate(context: Any, builder: Any, signature: Any, sizes: Any) -> Any:
        data = _on_stack(context, builder, FLOAT, builder.mul(*sizes))
        return cgutils.make_anonymous_struct(builder, [data, *sizes])

    return MATRIX(INT, INT), generate


@primitive
def after(typing: Any, pointer: Any, count: Any) -> Any:
    """The pointer that lies `count` values further on."""
    return pointer(pointer, INT), lambda _, builder, __, given: moved_pointer(builder, *given)


@primitive
def part_of(typing: Any, pointer: Any, start: Any, count: Any) -> Any:
    """As `after`, but the checked mode then allows only `count` values."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return make_pointer(builder, access(context, builder, *given), given[2])

    return pointer(pointer, INT, INT), generate


@primitive
def row_of(typing: Any, matrix: Any, row: Any) -> Any:
    """The pointer to one row of a matrix."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        data, rows, columns = cgutils.unpack_tuple(builder, given[0], 3)
        check_index(context, builder, given[1], rows, "a matrix row")
        first = access(context, builder, data, builder.mul(given[1], columns), columns)
        return make_pointer(builder, first, columns)

    return FLOATS(MATRIX, INT), generate


@primitive
def copy(typing: Any, source: Any, target: Any, count: Any) -> Any:
    """Copy `count` values."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        start, end = (access(context, builder, side, WORD(0), given[2]) for side in given[:2])
        cgutils.raw_memmove(builder, end, start, given[2], _bytes_of(context, source))
        return context.get_dummy_value()

    return VOID(source, source, INT), generate


@primitive
def clear(typing: Any, target: Any, count: Any) -> Any:
    """Set `count` values to zero."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = access(context, builder, given[0], WORD(0), given[1])
        cgutils.memset(builder, first, builder.mul(given[1], WORD(_bytes_of(context, target))), 0)
        return context.get_dummy_value()

    return VOID(target, INT), generate


def _bytes_of(context: Any, pointer: PointerType) -> int:
    return int(context.get_abi_sizeof(context.get_data_type(pointer.element)))


@primitive
def data_of(typing: Any, array: Any) -> Any:
    """The pointer to a contiguous array's values; null if it has none."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        view = context.make_array(array)(context, builder, given[0])
        empty = cgutils.is_null(builder, view.nitems)
        bare = builder.select(empty, view.data.type(None), view.data)
        return make_pointer(builder, bare, view.nitems)

    return PointerType(array.dtype)(array), generate


def reader_of(dtype: Any) -> Callable[..., Any]:
    """An operation `(address, count)` that gives the pointer to numbers that others own."""
    kind = pointer_to(dtype)

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        bare = builder.inttoptr(given[0], context.get_data_type(kind.element).as_pointer())
        return make_pointer(builder, bare, given[1])

    return primitive(lambda typing, address, count: (kind(INT, INT), generate))


@primitive
def no_floats(typing: Any) -> Any:
    """The null pointer, for what is absent."""
    return FLOATS(), lambda context, *_: context.get_constant_null(FLOATS)


@primitive
def is_null(typing: Any, pointer: Any) -> Any:
    """Whether a pointer is `no_floats()`, or the `data_of` an empty array."""
    return BOOL(pointer), lambda _, builder, __, given: cgutils.is_null(
        builder, bare_pointer(builder, given[0])
    )


@primitive
def location_of(typing: Any, pointer: Any) -> Any:
    """A pointer's address, to hand to Python."""
    return INT(pointer), lambda _, builder, __, given: builder.ptrtoint(
        bare_pointer(builder, given[0]), WORD
    )


def _reinterpreter(source: Any, target: Any) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.bitcast(given[0], context.get_value_type(target))

    return primitive(lambda typing, value: (target(source), generate))


scratch, scratch_integers = scratch_of(np.float64), scratch_of(np.int64)
MANTISSA_BITS, EXPONENT_BIAS = 52, 1023  # of a float64, by IEEE 754
bits_of, float_from_bits = _reinterpreter(FLOAT, INT), _reinterpreter(INT, FLOAT)
