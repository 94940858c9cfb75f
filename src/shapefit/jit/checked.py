"""The checked mode, and how a pointer is held in it and out of it.

With SHAPEFIT_CHECKED=1 a pointer is three addresses: its own, and the two ends of the block that
it came from. Every access is tested against them. Otherwise it is one address, and nothing is.
All of these functions emit LLVM code; they are for the other primitives, not for kernels.
"""

import itertools
import os
from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors
from numba.extending import models, register_model

from .types import PointerType

IS_CHECKED = os.environ.get("SHAPEFIT_CHECKED", "") not in ("", "0")
WORD = ir.IntType(64)


@register_model(PointerType)
class _PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: PointerType) -> None:
        bare = manager.lookup(kind.element).get_data_type().as_pointer()
        super().__init__(manager, kind, ir.LiteralStructType([bare] * 3) if IS_CHECKED else bare)


def require(context: Any, builder: Any, condition: Any, what: str) -> None:
    """Raise an IndexError that names the line being compiled, unless the condition holds."""
    place = errors.loc_info["loc"]
    with cgutils.if_unlikely(builder, builder.not_(condition)):
        message = f"{what} out of bounds at {place.filename}:{place.line}"
        context.call_conv.return_user_exc(builder, IndexError, (message,))


def check_index(context: Any, builder: Any, index: Any, size: Any, what: str) -> None:
    if IS_CHECKED:  # as unsigned, a negative index is huge
        require(context, builder, builder.icmp_unsigned("<", index, size), what)


def make_pointer(builder: Any, bare: Any, count: Any) -> Any:
    """The pointer to a block of `count` values."""
    if not IS_CHECKED:
        return bare
    return cgutils.make_anonymous_struct(builder, [bare, bare, builder.gep(bare, [count])])


def bare_pointer(builder: Any, pointer: Any) -> Any:
    return builder.extract_value(pointer, 0) if IS_CHECKED else pointer


def moved_pointer(builder: Any, pointer: Any, count: Any) -> Any:
    bare = builder.gep(bare_pointer(builder, pointer), [count])
    return builder.insert_value(pointer, bare, 0) if IS_CHECKED else bare


def access(context: Any, builder: Any, pointer: Any, offset: Any, count: Any) -> Any:
    """The bare pointer to `count` values from `offset` on, which are about to be used."""
    if not IS_CHECKED:
        return builder.gep(pointer, [offset], inbounds=True)
    bare, low, high = cgutils.unpack_tuple(builder, pointer, 3)
    first = builder.gep(bare, [offset])
    ends = [builder.ptrtoint(end, WORD) for end in (low, first, builder.gep(first, [count]), high)]
    is_inside = cgutils.true_bit
    for pair in itertools.pairwise(ends):
        is_inside = builder.and_(is_inside, builder.icmp_unsigned("<=", *pair))
    require(context, builder, builder.or_(is_inside, cgutils.is_null(builder, count)), "an access")
    return first
