"""Run independent tasks on the cores that the process may use."""

import itertools
import os
import threading
from collections.abc import Callable
from concurrent import futures
from typing import Any, TypeVar

from ..errors import FitError

Result = TypeVar("Result")


class Helpers:
    """A pool of threads, started on demand. Where Python gives none, the caller does the work.

    Python refuses once the main thread has ended, although other threads may run on for hours.
    """

    def __init__(self, count: int | None) -> None:
        self._count = count
        self._pool: futures.Executor | None = None

    def submit(self, task: Callable[..., Result], *arguments: Any) -> futures.Future[Result]:
        try:
            if self._pool is None:
                self._pool = futures.ThreadPoolExecutor(self._count, "shapefit")
            return self._pool.submit(task, *arguments)
        except RuntimeError:
            done: futures.Future[Result] = futures.Future()
        done.set_result(task(*arguments))
        return done

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)


_inside = threading.local()
_pool: Helpers


def _new_pool() -> None:
    global _pool
    _pool = Helpers(os.cpu_count())


_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)  # threads do not survive a fork


def thread_count() -> int:
    """The usable cores, or fewer if SHAPEFIT_NUM_THREADS says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("SHAPEFIT_NUM_THREADS") or str(cores or 1)
    if not limit.isdecimal() or int(limit) < 1:
        raise FitError(f"SHAPEFIT_NUM_THREADS must be a positive whole number, not {limit!r}")
    return min(int(limit), cores or 1)


def run_tasks(task: Callable[[int], Result], count: int) -> list[Result]:
    """`[task(i) for i in range(count)]`. The caller works too, so Ctrl-C waits for one task."""
    if count < 2 or getattr(_inside, "busy", False):
        return [task(i) for i in range(count)]
    results: list[Any] = [None] * count
    tickets, stopped = itertools.count(), False

    def work() -> None:
        nonlocal stopped
        _inside.busy = True
        try:
            while not stopped and (i := next(tickets)) < count:
                results[i] = task(i)
        finally:
            stopped, _inside.busy = True, False

    helpers = [_pool.submit(work) for _ in range(min(thread_count(), count) - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results
