"""Threads of our own for small tiles, and settings that are safe when users solve in threads."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from convexsv.errors import InputError

Item = TypeVar("Item")

# The threads take turns at Python's lock between array calls, so more would gain little.
_MOST_THREADS = 8
_ORDER_WORTH_THREADS = 1800

_lock = threading.Lock()
_limits: list[int] = []  # on BLAS's threads, of each block that some thread is in
_found: list[int] = []  # each library's limit from before the first of them
_in_force: list[int] = []
_is_quiet = ContextVar("is_quiet", default=False)


def one_blas_thread() -> AbstractContextManager[Any]:
    return blas_threads(1)


def all_blas_threads(order: int) -> AbstractContextManager[Any]:
    """For work on a matrix of this order, if it is large enough to gain from them.

    It is for use within `one_blas_thread`, and keeps to the limit that was set outside that.
    """
    is_large = order > _ORDER_WORTH_THREADS
    return blas_threads(min(thread_count(), *_found or [1])) if is_large else nullcontext()


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """The limit is process-wide, so the last thread to leave restores the original one."""
    with _lock:
        if not _limits:
            _found[:] = _in_force[:] = [library.num_threads for library in _blas()]
        _limits.append(count)
        _set_blas_threads()
    try:
        yield
    finally:
        with _lock:
            _limits.pop(len(_limits) - 1 - _limits[::-1].index(count))
            _set_blas_threads()


def _set_blas_threads() -> None:
    """threadpoolctl's own `limit` would take a tenth of a small fit."""
    if (wanted := _limits[-1:] * len(_found) or _found) != _in_force:
        for library, count in zip(_blas(), wanted, strict=True):
            library.set_num_threads(count)
        _in_force[:] = wanted


class _InQuietCode:
    """Stands in a warnings filter for the pattern of a message."""

    def match(self, message: str) -> bool:
        return _is_quiet.get()


_QUIET_FILTER: Any = ("ignore", _InQuietCode(), Warning, None, 0)


@contextmanager
def quietly() -> Iterator[None]:
    """No warnings from this thread, NumPy's included. `catch_warnings` would mute every thread."""
    filters: Any = warnings.filters
    token = _is_quiet.set(True)
    filters.insert(0, _QUIET_FILTER)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _is_quiet.reset(token)
        with suppress(ValueError):
            filters.remove(_QUIET_FILTER)


def thread_count() -> int:
    """CONVEXSV_THREADS, or the cores that this process may use."""
    if setting := os.environ.get("CONVEXSV_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"CONVEXSV_THREADS must be a whole number >= 1, not {setting!r}")
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def for_each(task: Callable[[Item], None], items: Sequence[Item], threaded: bool) -> None:
    """Run the task on each item. Tasks must write to separate places, so their order is free."""
    helpers = min(thread_count(), len(items)) - 1 if threaded else 0
    waiting = iter(items)

    def work() -> None:
        try:
            for item in waiting:
                task(item)
        finally:
            for _ in waiting:  # after an error or Ctrl-C, leave the other threads nothing to do
                pass

    if helpers < 1:
        work()
        return
    with one_blas_thread():
        others = [_pool(os.getpid(), thread_count()).submit(work) for _ in range(helpers)]
        try:
            work()
        finally:
            wait(other for other in others if not other.cancel())
        for other in others:
            if not other.cancelled():
                other.result()


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Starting threads costs as much as a small task. A forked process needs a pool of its own."""
    return ThreadPoolExecutor(threads)


@cache
def _blas() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
