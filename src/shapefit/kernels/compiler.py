"""How functions are compiled, and cached on disk without ever running stale code."""

import contextlib
import functools
import hashlib
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No reassociation: it would undo the subtractions that make a local frame accurate.
# No reference counting: kernels allocate on the stack alone.
_OPTIONS = {
    "fastmath": {"contract"},
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def inlined(function: Function) -> Function:
    """Mark a helper that is compiled into its callers. Closures must be marked with this."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def compiled(function: Function) -> Function:
    """Mark a module-level helper that compiled code calls."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


@functools.cache
def _digest(folder: str) -> str:
    paths = sorted((Path(__file__).parent.parent / folder).glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:10]


@functools.cache
def _announce_once() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("shapefit: compiling for this machine; later runs start at once", file=sys.stderr)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Keyed by the function's name, which holds a digest of all the sources it can call.

    Numba's own key sees no edit to a callee, and differs in each process for a closure.
    """

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return codegen.magic_tuple()

    def save_overload(self, signature: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs time, not the answer
            super().save_overload(signature, data)


def _build(function: Callable[..., Any], signature: Any, variant: str, **options: bool) -> Any:
    digest = _digest("kernels") + (_digest("shapes") if variant else "")
    copy = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{variant}_{digest}"
    dispatcher = numba.njit(nogil=True, **options, **_OPTIONS)(copy)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher._cache = _Cache(copy)
    with numba.core.event.install_listener("numba:compile", _Announcer()):
        dispatcher.compile(signature)
    return dispatcher.overloads[tuple(signature.args)]


class _Announcer(numba.core.event.Listener):  # type: ignore[misc]
    def on_start(self, event: Any) -> None:
        _announce_once()

    def on_end(self, event: Any) -> None:
        pass


_routines: dict[tuple[str, str], tuple[int, Any]] = {}


def address_of(function: Callable[..., Any], signature: Any, variant: str = "") -> int:
    """Compile a routine for other compiled code to call; `variant` tells closures apart."""
    key = function.__qualname__, variant
    with global_compiler_lock:
        if key not in _routines:
            result = _build(function, signature, variant, no_cpython_wrapper=True)
            address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
            _routines[key] = address, result  # the result owns the machine code
        return _routines[key][0]


class Entry:
    """A function that Python calls, compiled on first use.

    `run` skips Numba's dispatch, so callers must pass exactly the declared types.
    """

    def __init__(self, function: Callable[..., Any], signature: Any) -> None:
        self._function, self._signature = function, signature
        self.run: Callable[..., Any] = self._compile_and_run
        self._result: Any = None

    def _compile_and_run(self, *arguments: Any) -> Any:
        with global_compiler_lock:
            if self._result is None:
                self._result = _build(self._function, self._signature, "")
                self.run = self._result.entry_point
        return self.run(*arguments)


def entry(signature: Any) -> Callable[[Callable[..., Any]], Entry]:
    """Declare an `Entry`."""
    return lambda function: Entry(function, signature)
