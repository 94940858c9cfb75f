"""Calls from compiled code back into Python, with exceptions carried out to the caller."""

import ctypes
from collections.abc import Callable, Generator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.POINTER(ctypes.c_int64))


def view(address: int, count: int, dtype: Any = np.float64) -> NDArray[Any]:
    """An array over `count` eight-byte values that compiled code owns."""
    return np.frombuffer(memoryview((ctypes.c_char * (8 * count)).from_address(address)), dtype)


def _serve(handle: Callable[[Any], None], errors: list[BaseException]) -> Generator[int, Any, None]:
    # A generator resumes inside its `try`. A function would meet a pending Ctrl-C on entry,
    # before its `try`, where ctypes drops the exception.
    try:
        while True:
            handle((yield 1))
    except GeneratorExit:
        return
    except BaseException as error:
        errors.append(error)
    while True:
        yield 0


class Callback:
    """A context whose value is an address for `call_python`; leaving it raises what went wrong."""

    def __init__(self, handle: Callable[[Any], None]) -> None:
        self._errors: list[BaseException] = []
        server = _serve(handle, self._errors)
        next(server)
        self._function = _PROTOTYPE(server.send)

    def __enter__(self) -> int:
        return ctypes.c_int64.from_buffer(self._function).value

    def __exit__(self, *_: object) -> None:
        if self._errors:
            raise self._errors.pop()
