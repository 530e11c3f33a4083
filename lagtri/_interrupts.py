"""Let Ctrl-C stop a long call at once.

Python hears a signal only between two compiled steps, and one kernel or factorisation can take a minute.
So the work runs in a thread while the main one waits. After Ctrl-C the caller goes on at once, and the thread
ends as soon as its step does.
"""

import _imp
import contextvars
import ctypes
import sys
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from . import _warn

LONG_WORK = 100_000  # corners of cells, from which on building a mesh or its locator can take seconds
_NEVER = np.zeros(1, np.bool_)


class _Worker(threading.Thread):
    def __init__(self, job: Callable[[], Any]) -> None:
        super().__init__(name="lagtri-job", daemon=True)
        self.job, self.stop, self.warnings = job, np.zeros(1, np.bool_), list[tuple[str, type[Warning]]]()
        self.result: Any = None
        self.error: BaseException | None = None
        self.done = threading.Event()

    def run(self) -> None:
        _warn.this_thread.held = self.warnings
        try:
            self.result = self.job()
        except BaseException as error:
            self.error = error
        self.done.set()

    def abandon(self) -> None:
        self.stop[0] = True
        if self.ident is not None and not self.done.is_set():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self.ident), ctypes.py_object(SystemExit)
            )


def stop_flag() -> np.ndarray:
    """[1]: turns True when nobody waits for this thread's job any more. Kernels without a bound poll it."""
    worker = threading.current_thread()
    return worker.stop if isinstance(worker, _Worker) else _NEVER


def _on_host(argument: Any) -> Any:
    """Only the caller's thread knows the stream that a tensor is being computed on."""
    is_tensor = "torch" in sys.modules and isinstance(argument, sys.modules["torch"].Tensor)
    return argument.detach().cpu() if is_tensor else argument


def stoppable[Function: Callable](function: Function) -> Function:
    """For a function on arrays that changes nothing but its result. A call costs up to 0.5 ms more."""

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        # A lazy import holds a lock that the worker's own imports would wait for.
        if threading.current_thread() is not threading.main_thread() or _imp.lock_held():
            return function(*args, **keywords)
        args, keywords = tuple(map(_on_host, args)), {name: _on_host(each) for name, each in keywords.items()}
        context = contextvars.copy_context()
        worker = _Worker(lambda: context.run(function, *args, **keywords))
        try:
            worker.start()
            while not worker.done.wait(0.2):  # a signal that reaches another thread does not end a wait
                pass
        except BaseException:
            worker.abandon()
            raise
        worker.join()
        for warning in worker.warnings:
            _warn.warn(*warning)
        if worker.error is not None:
            raise worker.error
        return worker.result

    return call  # type: ignore[return-value]


def stoppable_if[Function: Callable](is_long: bool, function: Function) -> Function:
    return stoppable(function) if is_long else function
