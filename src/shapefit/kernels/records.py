"""Records: named numbers in a block of memory that Python and compiled code share."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype
from numba.extending import (
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from .memory import Composite


def record_dtype(layout: type) -> np.dtype[np.void]:
    """The record whose members are the `int` and `float` annotations of a class."""
    return np.dtype([(name, kind) for name, kind in layout.__annotations__.items()], align=True)


class RecordType(Composite):
    """A pointer to the same record. Numba's own cannot be returned inside a tuple."""

    def __init__(self, layout: type) -> None:
        self.members = {
            name: from_dtype(np.dtype(kind)) for name, kind in layout.__annotations__.items()
        }
        super().__init__(f"shapefit.{layout.__name__}")


register_model(RecordType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.IntType(64).as_pointer())
)


def _member(context: Any, builder: Any, record: RecordType, pointer: Any, name: str) -> Any:
    cell = builder.gep(pointer, [ir.IntType(64)(list(record.members).index(name))], inbounds=True)
    return builder.bitcast(cell, context.get_value_type(record.members[name]).as_pointer())


lower_getattr_generic(RecordType)(
    lambda context, builder, *place: builder.load(_member(context, builder, *place))
)


@lower_setattr_generic(RecordType)  # type: ignore[untyped-decorator]
def _set_member(context: Any, builder: Any, signature: Any, given: Any, name: str) -> None:
    record, kind = signature.args
    value = context.cast(builder, given[1], kind, record.members[name])
    builder.store(value, _member(context, builder, record, given[0], name))
