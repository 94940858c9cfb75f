"""Let a forked child compile from the other end of a list of routines, into the shared cache.

A library must not fork its host, so only the command line turns this on.
"""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence

_is_allowed = False
_batch = threading.local()


def allow() -> None:
    global _is_allowed
    _is_allowed = sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1


@contextlib.contextmanager
def sharing(tasks: Sequence[Callable[[], object]]) -> Iterator[None]:
    """While the body runs the tasks in order, `enlist` may start the child on them."""
    _batch.tasks, _batch.child = tasks if _is_allowed else (), 0
    try:
        yield
    finally:
        _batch.tasks = ()
        if _batch.child:
            os.kill(_batch.child, signal.SIGKILL)  # cache files appear whole or not at all
            os.waitpid(_batch.child, 0)


def enlist() -> None:
    """Call this on finding that something must be compiled."""
    tasks, _batch.tasks = getattr(_batch, "tasks", ()), ()
    if len(tasks) < 2:
        return
    try:
        _batch.child = os.fork()
    except OSError:
        return
    if _batch.child == 0:
        global _is_allowed
        _is_allowed = False  # a child of its own would outlive it
        try:
            for task in reversed(tasks):
                task()
        finally:
            os._exit(0)
