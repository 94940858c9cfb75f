"""Tell cheaply that a function has not changed. Tracing it again costs several small fits."""

import functools
import math
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_PURE_BUILTINS = {"abs", "sum", "pow", "range", "zip", "len", "enumerate", "tuple", "list"}
_CONSTANTS = (int, float, str, np.number, np.ufunc, types.NoneType)

Reading = tuple[Callable[[], Any], Any]  # how to read a name, and what it held


class _Unwatchable(Exception):
    """The function reads something that can change in place."""


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names_in(constant) if isinstance(constant, types.CodeType) else ()


def _readings(value: Any, seen: set[int]) -> Iterator[Reading]:
    """Of all the globals and closures that a value depends on."""
    if isinstance(value, _CONSTANTS) or value is np or value is math or id(value) in seen:
        return
    if type(value) is tuple:
        for item in value:
            yield from _readings(item, seen)
        return
    if type(value) is not types.FunctionType:
        raise _Unwatchable
    seen.add(id(value))
    scope, cells = value.__globals__, value.__closure__ or ()
    reads = [functools.partial(getattr, cell, "cell_contents") for cell in cells]
    for name in dict.fromkeys(_names_in(value.__code__)):  # attributes are among them
        if name in scope:
            reads.append(functools.partial(scope.get, name))
        elif not (name in _PURE_BUILTINS or name in vars(np) or name in vars(math)):
            raise _Unwatchable
    yield functools.partial(getattr, value, "__code__"), value.__code__  # as a reload replaces it
    for read in reads:
        yield read, read()
        yield from _readings(read(), seen)
    yield from _readings((value.__defaults__, *(value.__kwdefaults__ or {}).values()), seen)


def watch(function: Any) -> Callable[[], bool]:
    """A test that is true only while the function is sure to compute what it does now."""
    try:
        readings = list(_readings(function, set()))
    except (_Unwatchable, ValueError):  # the second is a closure's empty cell
        return lambda: False
    return lambda: all([read() is held for read, held in readings])  # noqa: C419 (it is quicker)
