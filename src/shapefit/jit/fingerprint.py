"""A digest of a routine and of everything that it calls or reads.

Numba's own key sees no edit to a callee, and differs in each process for a closure. This one
follows the globals and closures of each function, so compiled code may live in any folder.
"""

import functools
import hashlib
import opcode
import sys
import types
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.extending import _Intrinsic
from numba.core.registry import cpu_target

from .checked import IS_CHECKED

_LOAD_GLOBAL, _EXTENDED_ARG = opcode.opmap["LOAD_GLOBAL"], opcode.opmap["EXTENDED_ARG"]
_LIBRARIES = ("llvmlite", "numba", "numpy")  # their versions stand for their code
_ATOMS = frozenset({bool, float, int, str, type(None)})

# The digest of a function alone, and its callees.
_Description = tuple[str, list[types.FunctionType]]
_descriptions: "weakref.WeakKeyDictionary[Any, _Description]" = weakref.WeakKeyDictionary()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@functools.cache
def _toolchain() -> str:
    """Of this folder's sources, Python, the libraries and the processor."""
    machine = cpu_target.target_context.codegen().magic_tuple()
    libraries = numba.__version__, llvmlite.__version__, np.__version__
    versions = sys.implementation.cache_tag, libraries, machine, IS_CHECKED
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return _digest(b"".join([repr(versions).encode(), *sources]))


def _global_names(code: types.CodeType) -> Iterator[str]:
    """`co_names` would include attributes, and `dis` would be most of a warm start."""
    operations, arguments, i = code.co_code[::2], code.co_code[1::2], -1
    while (i := operations.find(_LOAD_GLOBAL, i + 1)) >= 0:
        high = arguments[i - 1] if operations[i - 1] == _EXTENDED_ARG else 0
        yield code.co_names[(high << 8 | arguments[i]) >> 1]


def _describe_value(value: Any, attributes: tuple[str, ...], callees: list[Any]) -> Any:
    """Something whose `repr` is the same in each process. Functions are put among the callees."""
    if type(value) in _ATOMS:
        return value
    if isinstance(value, _Intrinsic):
        value = value._defn
    if isinstance(value, types.FunctionType | type):
        if isinstance(value, type) or str(value.__module__).partition(".")[0] in _LIBRARIES:
            return value.__module__, value.__qualname__, getattr(value, "_fields", None)
        callees.append(value)
        return "callee"
    if isinstance(value, types.ModuleType):
        used = {name: vars(value)[name] for name in attributes if name in vars(value)}
        others = tuple(name for name in attributes if name not in used)
        return value.__name__, _describe_value(used, others, callees)
    if isinstance(value, dict):
        return [(key, _describe_value(item, attributes, callees)) for key, item in value.items()]
    if isinstance(value, tuple | list):
        members = [_describe_value(member, attributes, callees) for member in value]
        return getattr(value, "_fields", None), members
    if isinstance(value, np.ndarray):
        return value.dtype.descr, value.shape, value.tobytes()
    if isinstance(value, numba.types.BaseTuple):
        return getattr(value, "fields", None), [
            _describe_value(t, (), callees) for t in value.types
        ]
    if isinstance(value, numba.types.Type):
        return value.name
    if isinstance(value, numba.core.typing.Signature):
        return _describe_value([value.return_type, *value.args], (), callees)
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value


def _describe_code(code: types.CodeType, scope: dict[str, Any], callees: list[Any]) -> Any:
    constants = [
        _describe_code(constant, scope, callees)
        if isinstance(constant, types.CodeType)
        else _describe_value(constant, (), callees)
        for constant in code.co_consts
    ]
    read = {name: scope[name] for name in _global_names(code) if name in scope}
    # The checked mode's messages name lines.
    place = IS_CHECKED and (code.co_filename, code.co_firstlineno, code.co_linetable)
    values = _describe_value(read, code.co_names, callees)
    return _digest(code.co_code), code.co_argcount, code.co_names, constants, values, place


def _describe_function(function: types.FunctionType) -> _Description:
    if function not in _descriptions:
        code, callees = function.__code__, list[Any]()
        is_in_toolchain = str(function.__module__).rpartition(".")[0] == __package__
        body = _describe_code(code, {} if is_in_toolchain else function.__globals__, callees)
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        bound = _describe_value([cells, function.__defaults__], code.co_names, callees)
        _descriptions[function] = _digest(repr((body, bound)).encode()), callees
    return _descriptions[function]


def fingerprint(routine: Any, *settings: Any) -> str:
    """Equal for two routines only if they compile, with these settings, to the same code.

    A value that is none of a number, a string, an array, a type, a function, a module or a
    container of those counts by its `repr`.
    """
    digest = hashlib.sha256(repr((_toolchain(), _describe_value(settings, (), []))).encode())
    functions, numbers = [routine], {routine: 0}
    for function in functions:  # it grows as callees are met
        text, callees = _describe_function(function)
        for callee in callees:
            if callee not in numbers:
                numbers[callee] = len(functions)
                functions.append(callee)
        links = [(numbers[callee], vars(callee).get("_is_inlined_")) for callee in callees]
        digest.update(f"{text}{links}".encode())
    return digest.hexdigest()[:24]
