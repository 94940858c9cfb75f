"""Let a forked child compile from the other end of a list of routines, into the shared cache.

A library must not fork its host, so only the command line turns this on.
"""

import contextlib
import mmap
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

Task = Callable[[], object]

_PARENT, _CHILD = 0, 1
_PAUSE = 0.005  # seconds between looks at the child, which takes about one for a routine

_claims: memoryview | None = None  # a hash of the name that each process is compiling
_is_child = False


class _Work(threading.local):
    def __init__(self) -> None:
        self.lists: list[list[Task]] = []  # of each open `sharing`, what no child was given
        self.child = 0


_work = _Work()


def allow() -> None:
    global _claims
    if sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1:
        _claims = memoryview(mmap.mmap(-1, 16)).cast("q")


@contextlib.contextmanager
def sharing(tasks: Sequence[Task]) -> Iterator[None]:
    """The body will need what these tasks compile, in their order. If it must compile anything, the
    child starts on them, and goes on to those of any `sharing` around this one."""
    _work.lists.append(list(tasks))
    try:
        yield
    finally:
        _work.lists.pop()
        if not _work.lists and _child_is_running():
            os.kill(_work.child, signal.SIGKILL)  # cache files appear whole or not at all
            os.waitpid(_work.child, 0)
            _work.child = 0


def run_all(tasks: Sequence[Task]) -> None:
    with sharing(tasks):
        for task in tasks:
            task()


def claim(name: str) -> None:
    """Call this on finding that a routine must be compiled, and then look in the cache again.

    If the other process is at the same one, the parent waits for it, and the child drops its task.
    """
    if _claims is None:
        return
    if _is_child:
        if _claims[_PARENT] == hash(name):
            raise InterruptedError(name)
        _claims[_CHILD] = hash(name)
        return
    while _claims[_CHILD] == hash(name) and _child_is_running():
        time.sleep(_PAUSE)
    _claims[_PARENT] = hash(name)
    if any(_work.lists) and not _child_is_running():
        _start_child()


def _child_is_running() -> bool:
    if _work.child and os.waitpid(_work.child, os.WNOHANG)[0]:
        _work.child = 0
    return bool(_work.child)


def _start_child() -> None:
    tasks = [task for waiting in _work.lists for task in waiting]
    _work.lists = [[] for _ in _work.lists]
    with contextlib.suppress(OSError):  # the parent can do it all
        _work.child = os.fork() or _work_as_child(tasks)


def _work_as_child(tasks: list[Task]) -> NoReturn:
    global _is_child
    _is_child = True
    try:
        for task in reversed(tasks):
            with contextlib.suppress(InterruptedError):
                task()
    finally:
        os._exit(0)
