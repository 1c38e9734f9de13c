"""Work that Ctrl-C or a deadline can leave at any moment, also inside compiled code.

Python sees a signal only between its own steps. So the work gets a thread, which the caller can
leave, and which is itself interrupted as soon as it is back in Python. Compiled code that holds
Python's lock, or that would run on for long, gets a process that can be killed.
"""

import atexit
import ctypes
import math
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import TypeVar
from weakref import WeakKeyDictionary

from convexsv.backends.worker import Worker, is_in_worker

Result = TypeVar("Result")

_POLL_SECONDS = 0.05  # on Windows, Ctrl-C cannot interrupt a wait that has no timeout
# How long the program's end waits for a thread that was left at a deadline, and at Ctrl-C.
_WAIT_IF_OVERDUE, _WAIT_IF_INTERRUPTED = 10.0, 0.5


class Overdue(Exception):
    """The deadline passed, and the work was abandoned."""


@dataclass
class Watch:
    """For compiled code that can ask, between its iterations, whether to go on."""

    is_left: bool = False


watch: ContextVar[Watch | None] = ContextVar("watch", default=None)
_idle: dict[int, list[Worker]] = defaultdict(list)  # by process, since a fork must start its own
_left: WeakKeyDictionary[threading.Thread, float] = WeakKeyDictionary()  # with the seconds to wait


@atexit.register
def _wait_for_left_threads() -> None:
    """A thread that returns from C++ code while Python shuts down aborts the process."""
    start = time.monotonic()
    for thread, seconds in list(_left.items()):
        thread.join(max(start + seconds - time.monotonic(), 0))


def stoppable(
    work: Callable[[], Result], deadline: float = math.inf, is_long: bool = True
) -> Result:
    """`work()`, or `Overdue` at the deadline, which is a value of `time.monotonic()`.

    Work that has no deadline and is not long is just called.
    """
    # Only the main thread gets Ctrl-C. A profiler or a debugger sees only its own thread.
    is_needed = deadline < math.inf or (
        is_long
        and threading.current_thread() is threading.main_thread()
        and not (sys.getprofile() or sys.gettrace())
    )
    if not is_needed or watch.get() or is_in_worker():
        return work()
    own, ending = Watch(), threading.Lock()
    answer: Future[Result] = Future()

    def run() -> None:
        watch.set(own)
        with suppress(KeyboardInterrupt):
            try:
                answer.set_result(work())
            except BaseException as error:
                if not own.is_left:
                    answer.set_exception(error)
            with ending:  # or another thread could take over its number, and be interrupted
                own.is_left = True

    thread = threading.Thread(target=copy_context().run, args=[run], daemon=True)
    try:
        thread.start()
        while not wait([answer], timeout=_POLL_SECONDS).done:
            if time.monotonic() > deadline:
                raise Overdue
    except BaseException as cause:
        with ending:
            was_running, own.is_left = not own.is_left, True
            if was_running and thread.ident:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread.ident), ctypes.py_object(KeyboardInterrupt)
                )
                is_overdue = isinstance(cause, Overdue)
                _left[thread] = _WAIT_IF_OVERDUE if is_overdue else _WAIT_IF_INTERRUPTED
        raise
    return answer.result()


def in_process(function: Callable[..., Result], *args: object) -> Result:
    """`function(*args)` in a child process, which is reused unless an interruption kills it."""
    if is_in_worker():
        return function(*args)
    idle = _idle[os.getpid()]
    try:
        worker = idle.pop()
    except IndexError:
        worker = Worker(threads=None)
    try:
        return worker.call(function, *args)
    finally:
        idle.append(worker)
