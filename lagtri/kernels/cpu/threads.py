"""Run a kernel over ranges of rows on several threads.

Numba's own `parallel=True` would compile each kernel twice, reset torch's thread count and kill forked
DataLoader workers. Kernels that release the GIL on a plain thread pool do none of that.
"""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

# Below this many items of work (about 0.3 ms), waking a thread costs more than it saves.
_MIN_SHARE = 2**17
_MOST_SHARE = 2**20
_TRIAL_ROWS, _WORK_PER_SECOND = 64, 1e8
_RUN = 2**16  # rows of one running sum. Over a million equal terms, float32 drifts by 1%


def thread_count(work: int) -> int:
    """Threads for `work` items: at most torch's setting if torch is loaded, else NUMBA_NUM_THREADS."""
    if work < 2 * _MIN_SHARE:
        return 1
    torch = sys.modules.get("torch")
    return min(work // _MIN_SHARE, torch.get_num_threads() if torch else numba.config.NUMBA_NUM_THREADS)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="lagtri")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_tasks(task: Callable[[int], None], count: int, threads: int) -> None:
    """Call task(0) to task(count - 1), each on whichever thread is free, this one included."""
    tickets = iter(range(count))

    def work() -> None:
        for ticket in tickets:
            task(ticket)

    helpers: list[Future] = []
    try:
        with suppress(RuntimeError):  # once the main thread has ended, the pool takes no work
            for _ in range(threads - 1):
                helpers.append(_pool().submit(work))
        work()
    finally:
        deque(tickets, maxlen=0)
        _outlast([helper for helper in helpers if not helper.cancel()])


def _outlast(helpers: list[Future]) -> None:
    """Wait even through Ctrl-C: kernels hold bare addresses, and the caller frees those as it unwinds."""
    try:
        wait(helpers)
    except BaseException:
        _outlast(helpers)
        raise
    for helper in helpers:
        helper.result()


def over_rows(kernel: Callable[..., None], rows: int, work_per_row: int, *args: Any) -> None:
    """Call kernel(start, stop, *args) on ranges that cover all rows."""
    # Several ranges a thread even out queries of unequal cost, and Ctrl-C is heard between two of them.
    work = rows * work_per_row
    threads = thread_count(work)
    count = min(max(8 * threads * (threads > 1), work // _MOST_SHARE), rows, work // _MIN_SHARE)
    if count <= 1:
        kernel(0, rows, *args)
        return
    run_tasks(lambda i: kernel(i * rows // count, (i + 1) * rows // count, *args), count, threads)


def over_slow_rows(kernel: Callable[..., None], rows: int, work_per_row: int, *args: Any) -> None:
    """`over_rows` for rows that can take thousands of times their usual work. The first few show it."""
    first = min(rows, _TRIAL_ROWS)
    kernel(0, 0, *args)  # this compiles it
    start = time.perf_counter()
    kernel(0, first, *args)
    work = max(work_per_row, int((time.perf_counter() - start) * _WORK_PER_SECOND / (first or 1)))
    over_rows(lambda low, high: kernel(first + low, first + high, *args), rows - first, work)


def summed_in_parts(
    kernel: Callable[..., None],
    rows: int,
    copies: int,
    items: int,
    ranges: int,
    args: tuple,
    sums: tuple[NDArray, ...],
) -> None:
    """Call kernel(start, stop, low, high, *args, *sums) on `copies` x `ranges` parts of rows x items.

    The kernel adds to the sums, and ranges of items must not meet there. Each range of rows gets a copy.
    """
    if copies * ranges == 1 and rows <= _RUN:
        kernel(0, rows, 0, items, *args, *sums)
        return
    run = max(_RUN, 16 * sum(total.size for total in sums)) if ranges == 1 else rows
    parts = [sums, *([np.zeros_like(total) for total in sums] for _ in range(copies - 1))]

    def task(ticket: int) -> None:
        copy, part = divmod(ticket, ranges)
        start, stop = copy * rows // copies, (copy + 1) * rows // copies
        span = part * items // ranges, (part + 1) * items // ranges
        kernel(start, min(start + run, stop), *span, *args, *parts[copy])
        for first in range(start + run, stop, run or 1):
            fresh = [np.zeros_like(total) for total in sums]
            kernel(first, min(first + run, stop), *span, *args, *fresh)
            _add(parts[copy], fresh)

    run_tasks(task, copies * ranges, copies * ranges)
    for other in parts[1:]:
        _add(sums, other)


def _add(totals: Sequence[NDArray], parts: Sequence[NDArray]) -> None:
    for total, part in zip(totals, parts, strict=True):
        total += part
