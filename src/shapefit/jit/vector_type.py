"""How Numba types, stores and does arithmetic on a `vectors.Vec`."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .checked import WORD, access, check_index
from .types import FLOAT, INT


class VecType(types.Type):  # type: ignore[misc]
    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(f"Vec{size}")


DOUBLE = ir.DoubleType()
FUSED = ("contract",)  # LLVM may fuse a product with a sum, but not reorder
register_model(VecType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.ArrayType(DOUBLE, kind.size))
)


def emit(result: Any, kinds: tuple[Any, ...], formula: Callable[..., Any], span: int = 0) -> Any:
    """An operation from a formula on LLVM values, in which each `Vec` is a list.

    With a `span`, the arguments begin with a pointer and an offset, and the formula gets in their
    place the addresses of that many floats.
    """

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        values = [
            cgutils.unpack_tuple(builder, value, kind.size) if isinstance(kind, VecType) else value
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
    lower_builtin(operation, *operands)(emit(None, (), formula)[1])


def _type_arithmetic(left: Any, right: Any) -> Any:
    kinds = [FLOAT if isinstance(kind, types.Number) else kind for kind in (left, right)]
    vectors = set(kinds) - {FLOAT}
    if len(vectors) == 1 and isinstance(result := vectors.pop(), VecType):
        return result(*kinds)
    return None


def emit_by_component(instruction: str) -> Callable[..., Any]:
    def formula(builder: Any, left: Any, right: Any) -> Any:
        size = len(left if isinstance(left, list) else right)
        sides = (side if isinstance(side, list) else [side] * size for side in (left, right))
        pairs = zip(*sides, strict=True)
        return [getattr(builder, instruction)(a, b, flags=FUSED) for a, b in pairs]

    return formula


def emit_dot(builder: Any, left: Any, right: Any) -> Any:
    total, *products = emit_by_component("fmul")(builder, left, right)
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


def emit_math(builder: Any, name: str, value: Any) -> Any:
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}", [DOUBLE]), [value])


for _operation, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    type_callable(_operation)(lambda _: _type_arithmetic)
    for _operands in ((VecType, VecType), (VecType, types.Float), (types.Float, VecType)):
        _declare(_operation, _operands, emit_by_component(_instruction))
for _unary in (operator.neg, abs):
    type_callable(_unary)(lambda _: lambda v: v if isinstance(v, VecType) else None)
type_callable(operator.matmul)(
    lambda _: lambda u, v: FLOAT if isinstance(u, VecType) and u == v else None
)
type_callable(operator.getitem)(
    lambda _: lambda v, index: FLOAT(v, INT) if isinstance(v, VecType) else None
)
_declare(operator.neg, (VecType,), lambda builder, v: [builder.fneg(x) for x in v])
_declare(abs, (VecType,), lambda builder, v: [emit_math(builder, "fabs", x) for x in v])
_declare(operator.matmul, (VecType, VecType), emit_dot)
lower_builtin(operator.getitem, VecType, types.Integer)(_component)
