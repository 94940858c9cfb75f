"""What `range` stands for in compiled code. Numba's own makes a fifth or so of the LLVM code."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model

from .checked import WORD
from .types import INT, primitive


class _RangeType(types.SimpleIteratorType):  # type: ignore[misc]
    """A pointer to the next value, the stop and the step."""


_RANGE = _RangeType("shapefit.Range", INT)
register_model(_RangeType)(
    lambda manager, kind: models.PrimitiveModel(
        manager, kind, ir.LiteralStructType([WORD.as_pointer(), WORD, WORD])
    )
)


@primitive
def light_range(typing: Any, *bounds: Any) -> Any:
    """As `range`, to be looped over once."""

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        given = cgutils.unpack_tuple(builder, packed[0])
        start, stop, step = [*[WORD(0)] * (len(given) == 1), *given, WORD(1)][:3]
        following = cgutils.alloca_once(builder, WORD)
        builder.store(start, following)
        return cgutils.make_anonymous_struct(builder, [following, stop, step])

    return _RANGE(types.StarArgUniTuple(INT, len(bounds))), generate


@lower_builtin("iternext", _RangeType)  # type: ignore[untyped-decorator]
def _advance(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    following, stop, step = cgutils.unpack_tuple(builder, given[0], 3)
    value = builder.load(following)
    builder.store(builder.add(value, step, flags=["nsw"]), following)
    rises, below, above = (
        builder.icmp_signed("<", *pair) for pair in ((WORD(0), step), (value, stop), (stop, value))
    )
    return cgutils.make_anonymous_struct(builder, [value, builder.select(rises, below, above)])
