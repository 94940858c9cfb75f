"""Calls by address, from compiled code to other routines and to Python."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .checked import WORD, bare_pointer
from .types import BOOL, INT, INTEGERS, primitive


def caller(signature: Any) -> Callable[..., Any]:
    """An operation `call(address, *arguments)` for routines from `compiler.address_of`."""
    missing = f"a kernel called a routine {signature} that is not declared, or not linked"

    def call(typing: Any, *given: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            address, *arguments = cgutils.unpack_tuple(builder, packed[0])
            convention, result = context.call_conv, signature.return_type
            with cgutils.if_unlikely(builder, cgutils.is_null(builder, address)):
                convention.return_user_exc(builder, NotImplementedError, (missing,))
            kind = convention.get_function_type(result, signature.args)
            routine = builder.inttoptr(address, kind.as_pointer())
            status, value = convention.call_function(
                builder, routine, result, signature.args, arguments
            )
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return value

        return signature.return_type(types.StarArgTuple((INT, *signature.args))), generate

    return primitive(call)


@primitive
def call_python(typing: Any, address: Any, message: Any) -> Any:
    """Call a `callback.Callback` with a pointer to integers. True if it succeeded."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        message = bare_pointer(builder, given[1])
        kind = ir.FunctionType(WORD, [message.type])
        answer = builder.call(builder.inttoptr(given[0], kind.as_pointer()), [message])
        return builder.icmp_signed("==", answer, answer.type(1))

    return BOOL(INT, INTEGERS), generate
