"""The types of the kernel language, for signatures: `@entry(INT(TABLE, FLOAT))`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic


class PointerType(types.Type):  # type: ignore[misc]
    """A pointer to numbers. In the checked mode it carries the bounds of its block."""

    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Pointer[{element}]")


class Composite(types.Type):  # type: ignore[misc]
    """A type whose attributes have the types in `members`."""

    members: dict[str, Any]


class MatrixType(Composite):
    """A pointer with its numbers of rows and columns."""


@infer_getattr
class _Members(AttributeTemplate):  # type: ignore[misc]
    key = Composite

    def generic_resolve(self, owner: Composite, name: str) -> Any:
        return owner.members.get(name)


def number_of(dtype: Any) -> Any:
    """The type of one number of a NumPy dtype."""
    return from_dtype(np.dtype(dtype))


def pointer_to(dtype: Any) -> Any:
    """The type of a pointer to numbers of a NumPy dtype."""
    return PointerType(number_of(dtype))


def array_of(dtype: Any, rank: int = 1) -> Any:
    """The type of a C-contiguous array from Python. Kernels reach its numbers by `data_of`."""
    return types.Array(number_of(dtype), rank, "C", readonly=True)


def tuple_of(member: Any, count: int) -> Any:
    """The type of a tuple whose members are alike."""
    return types.UniTuple(member, count)


def named_tuple_of(layout: type, *members: Any) -> Any:
    """The type of a `NamedTuple` class with members of these types."""
    return types.BaseTuple.from_types(members, layout)


def primitive(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Declare an operation that emits LLVM code directly, and so compiles in no time."""
    declared: Callable[..., Any] = intrinsic(prefer_literal=True)(typer)
    return declared


VOID, BOOL, INT, FLOAT = types.none, types.boolean, types.int64, types.float64
FLOATS, INTEGERS = PointerType(FLOAT), PointerType(INT)
ARRAY, TABLE, INTEGER_ARRAY = array_of(np.float64), array_of(np.float64, 2), array_of(np.int64)
MATRIX = MatrixType("Matrix")
MATRIX.members = {"data": FLOATS, "rows": INT, "columns": INT}
