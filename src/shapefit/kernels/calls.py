"""Calls by address, from compiled code to other routines and to Python."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .memory import INT, INTEGERS, primitive


def caller(signature: Any) -> Callable[..., Any]:
    """An operation `call(address, *arguments)` for routines from `compiler.address_of`."""

    def call(typing: Any, *given: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            address, *arguments = cgutils.unpack_tuple(builder, packed[0])
            convention, result = context.call_conv, signature.return_type
            kind = convention.get_function_type(result, signature.args)
            routine = builder.inttoptr(address, kind.as_pointer())
            return convention.call_function(builder, routine, result, signature.args, arguments)[1]

        return signature.return_type(types.StarArgTuple((INT, *signature.args))), generate

    return primitive(call)


@primitive
def call_python(typing: Any, address: Any, request: Any) -> Any:
    """Call a `callback.Callback` with a pointer to integers. True if it succeeded."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(64), [given[1].type])
        answer = builder.call(builder.inttoptr(given[0], kind.as_pointer()), given[1:])
        return builder.icmp_signed("==", answer, answer.type(1))

    return types.boolean(INT, INTEGERS), generate
