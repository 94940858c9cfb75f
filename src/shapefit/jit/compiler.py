"""Mark functions for compiling, and get their machine code from the cache or the pipeline.

There are three kinds of compiled function. A helper (`@inlined`, `@compiled`) is called by name
from other compiled code. A routine (`address_of`) is called by address. An `@entry` is called
from Python.
"""

import functools
import gc
import sys
import types
from collections.abc import Callable
from typing import Any, TypeVar

from numba.core import config
from numba.core.compiler_lock import global_compiler_lock

from . import cache, second_core
from .fingerprint import fingerprint
from .pipeline import compile_routine, helper_type

Function = TypeVar("Function", bound=Callable[..., Any])

_results: dict[str, Any] = {}  # by name; they own the machine code


def _helper(function: Function, inline: bool) -> Function:
    vars(function).update(_numba_type_=helper_type(function, inline), _is_inlined_=inline)
    return function


def inlined(function: Function) -> Function:
    """Let compiled code call this function, and copy it into each caller."""
    return _helper(function, inline=True)


def compiled(function: Function) -> Function:
    """Let compiled code call this function."""
    return _helper(function, inline=False)


def is_helper(function: Callable[..., Any]) -> bool:
    """Whether compiled code can call this function by name."""
    return hasattr(function, "_numba_type_")


@functools.cache
def _announce_once() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("shapefit: compiling for this machine; later runs start at once", file=sys.stderr)


def _compile(function: Callable[..., Any], name: str, signature: Any, **options: bool) -> Any:
    _announce_once()
    if cache.can_save():
        second_core.claim(name)
        if meanwhile := cache.load(name):
            return meanwhile
    named = types.FunctionType(
        function.__code__, function.__globals__, closure=function.__closure__
    )
    # These name its symbol, which must be unique in the process, and the same from any module.
    named.__module__, named.__qualname__ = __name__, name
    collecting = gc.isenabled()
    # Numba's own parts of a kernel must compile even where NUMBA_DISABLE_JIT is set.
    disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
    gc.disable()  # the compiler makes so many objects that collections take a tenth of it
    try:
        result = compile_routine(named, signature, **options)
    finally:
        config.DISABLE_JIT = disabled
        if collecting:
            gc.enable()
    cache.save(name, result)
    return result


def _machine_code(function: Callable[..., Any], signature: Any, **options: bool) -> Any:
    with global_compiler_lock:
        name = f"{function.__name__.strip('<>')}_{fingerprint(function, signature, options)}"
        if name not in _results:
            _results[name] = cache.load(name) or _compile(function, name, signature, **options)
        return _results[name]


def address_of(function: Callable[..., Any], signature: Any, *, vectorize: bool = False) -> int:
    """Compile a routine for other compiled code to call. Keep the answer: asking takes a while.

    Vectorising pays for loops over points, and only slows those over a few parameters.
    """
    with global_compiler_lock:
        result = _machine_code(function, signature, for_python=False, vectorize=vectorize)
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


class Entry:
    """A function that Python calls, compiled on first use.

    `run` skips Numba's dispatch, so callers must pass exactly the declared types.
    """

    def __init__(self, function: Callable[..., Any], signature: Any, vectorize: bool) -> None:
        self._machine_code = functools.partial(
            _machine_code, function, signature, for_python=True, vectorize=vectorize
        )
        self.run: Callable[..., Any] = self._compile_and_run

    def load(self) -> None:
        """Compile now, as a task that `second_core` may share."""
        self.run = self._machine_code().entry_point

    def _compile_and_run(self, *arguments: Any) -> Any:
        self.load()
        return self.run(*arguments)


def entry(signature: Any, *, vectorize: bool = False) -> Callable[[Callable[..., Any]], Entry]:
    """Declare an `Entry`."""
    return lambda function: Entry(function, signature, vectorize)
