"""Records: named numbers in a block of memory that Python and compiled code share.

A record is declared as a class with annotations. A member is an `int`, a `float`, or a pointer
(`Floats`, `Integers`), which Python sets to `span_of(array)` and compiled code only reads.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import lower_getattr_generic, lower_setattr_generic, models, register_model
from numpy.typing import NDArray

from .checked import WORD, access, make_pointer
from .memory import Floats, Integers
from .types import FLOAT, FLOATS, INT, INTEGERS, Composite, PointerType, primitive

_SPAN = np.dtype((np.int64, 2))  # an address and a count
_MEMBERS: dict[Any, tuple[Any, np.dtype[Any]]] = {
    int: (INT, np.dtype(np.int64)),
    float: (FLOAT, np.dtype(np.float64)),
    Floats: (FLOATS, _SPAN),
    Integers: (INTEGERS, _SPAN),
}


def record_dtype(layout: type) -> np.dtype[np.void]:
    """The record as NumPy sees it."""
    return np.dtype([(name, _MEMBERS[kind][1]) for name, kind in layout.__annotations__.items()])


def span_of(array: NDArray[Any]) -> tuple[int, int]:
    """The value of a pointer member. The caller keeps the contiguous array alive."""
    return array.ctypes.data if array.size else 0, array.size


class RecordType(Composite):
    """A pointer to the record. Numba's own cannot be returned inside a tuple."""

    def __init__(self, layout: type) -> None:
        self.members = {name: _MEMBERS[kind][0] for name, kind in layout.__annotations__.items()}
        self.dtype = record_dtype(layout)
        # Numba tells types apart by their names alone, and so does the cache.
        members = ", ".join(f"{name}: {kind}" for name, kind in self.members.items())
        super().__init__(f"{layout.__name__}({members})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.name.partition("(")[0], ()


register_model(RecordType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, WORD.as_pointer())
)


def viewer_of(record: RecordType) -> Callable[..., Any]:
    """An operation that views as this record an address, or a pointer to eight-byte numbers."""
    words = record.dtype.itemsize // 8

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        if signature.args[0] == INT:
            return builder.inttoptr(given[0], WORD.as_pointer())
        first = access(context, builder, given[0], WORD(0), WORD(words))
        return builder.bitcast(first, WORD.as_pointer())

    return primitive(
        lambda typing, place: (record(place if place in (FLOATS, INTEGERS) else INT), generate)
    )


def _word(builder: Any, record: Any, pointer: Any, name: str, k: int = 0) -> Any:
    return builder.gep(pointer, [WORD(record.dtype.fields[name][1] // 8 + k)], inbounds=True)


@lower_getattr_generic(RecordType)  # type: ignore[untyped-decorator]
def _get_member(context: Any, builder: Any, record: RecordType, pointer: Any, name: str) -> Any:
    kind, cell = record.members[name], _word(builder, record, pointer, name)
    if not isinstance(kind, PointerType):
        return builder.load(builder.bitcast(cell, context.get_value_type(kind).as_pointer()))
    bare = builder.inttoptr(builder.load(cell), context.get_data_type(kind.element).as_pointer())
    return make_pointer(builder, bare, builder.load(_word(builder, record, pointer, name, 1)))


@lower_setattr_generic(RecordType)  # type: ignore[untyped-decorator]
def _set_member(context: Any, builder: Any, signature: Any, given: Any, name: str) -> None:
    record, kind = signature.args
    if isinstance(record.members[name], PointerType):
        raise TypeError(f"only Python sets the pointer {name!r} of a record")
    value = context.cast(builder, given[1], kind, record.members[name])
    cell = _word(builder, record, given[0], name)
    builder.store(value, builder.bitcast(cell, value.type.as_pointer()))
