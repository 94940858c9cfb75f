"""Mark functions for compiling, and cache their machine code without ever running stale code."""

import contextlib
import functools
import gc
import hashlib
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import config
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from . import second_core
from .pipeline import compile_routine, helper_type

Function = TypeVar("Function", bound=Callable[..., Any])


def inlined(function: Function) -> Function:
    """Let compiled code call this function, and copy it into each caller."""
    vars(function)["_numba_type_"] = helper_type(function, inline=True)
    return function


def compiled(function: Function) -> Function:
    """Let compiled code call this function."""
    vars(function)["_numba_type_"] = helper_type(function, inline=False)
    return function


@functools.cache
def _digest(folder: str) -> str:
    """Of the sources in a folder, and of the compiler and processor that they are built with."""
    paths = sorted((Path(__file__).parent.parent / folder).glob("*.py"))
    machine = repr((numba.__version__, cpu_target.target_context.codegen().magic_tuple()))
    contents = [machine.encode(), *(path.read_bytes() for path in paths)]
    return hashlib.sha256(b"".join(contents)).hexdigest()[:10]


@functools.cache
def _announce_once() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("shapefit: compiling for this machine; later runs start at once", file=sys.stderr)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Keyed by the function's name, which holds a digest of all the sources it can call.

    Numba's own key sees no edit to a callee, and differs in each process for a closure.
    """

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return ()

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all its implementations, which loaded code does not need.
        # A damaged file may raise anything, and is simply compiled again.
        with contextlib.suppress(Exception):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, data: Any) -> None:
        self._cache_file._load_index = dict  # one entry a name, so the old index has no use
        with contextlib.suppress(OSError):  # a full disk costs time, not the answer
            super().save_overload(signature, data)


def _build(function: Callable[..., Any], signature: Any, variant: str, **options: bool) -> Any:
    digest = _digest("kernels") + (_digest("shapes") if variant else "")
    named = types.FunctionType(
        function.__code__, function.__globals__, closure=function.__closure__
    )
    named.__qualname__ = f"{function.__name__}_{variant}_{digest}"
    try:
        cache = _Cache(named)
    except RuntimeError:  # no folder is writable: compile in each process
        cache = NullCache()
    result = cache.load_overload(signature, cpu_target.target_context)
    if result is None:
        _announce_once()
        if isinstance(cache, _Cache):
            second_core.enlist()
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
        cache.save_overload(signature, result)
    return result


_routines: dict[tuple[str, str], tuple[int, Any]] = {}


def address_of(
    function: Callable[..., Any], signature: Any, variant: str = "", *, vectorize: bool = False
) -> int:
    """Compile a routine for other compiled code to call; `variant` tells closures apart.

    Vectorising pays for loops over points, and only slows those over a few parameters.
    """
    key = function.__qualname__, variant
    with global_compiler_lock:
        if key not in _routines:
            result = _build(function, signature, variant, for_python=False, vectorize=vectorize)
            address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
            _routines[key] = address, result  # the result owns the machine code
        return _routines[key][0]


class Entry:
    """A function that Python calls, compiled on first use.

    `run` skips Numba's dispatch, so callers must pass exactly the declared types.
    """

    def __init__(self, function: Callable[..., Any], signature: Any, vectorize: bool) -> None:
        self._build = functools.partial(
            _build, function, signature, "", for_python=True, vectorize=vectorize
        )
        self.run: Callable[..., Any] = self._compile_and_run
        self._result: Any = None

    def _compile_and_run(self, *arguments: Any) -> Any:
        with global_compiler_lock:
            if self._result is None:
                self._result = self._build()
                self.run = self._result.entry_point
        return self.run(*arguments)


def entry(signature: Any, *, vectorize: bool = False) -> Callable[[Callable[..., Any]], Entry]:
    """Declare an `Entry`."""
    return lambda function: Entry(function, signature, vectorize)
