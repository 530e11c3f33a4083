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
from itertools import chain
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from ..queries import LONGEST_SUM

# Below this many items of work (about 0.3 ms), waking a thread costs more than it saves.
_MIN_SHARE = 2**17
_MOST_SHARE = 2**20  # of one range, so that Ctrl-C is heard soon
_TRIAL_ROWS, _WORK_PER_SECOND = 64, 1e8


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
    restarts: bool,
) -> None:
    """Call kernel(start, stop, low, high, *args, *sums) on `copies` x `ranges` parts of rows x items.

    The kernel adds to the sums, whose first axis is the items. Each range of rows gets a copy of them. With
    `restarts`, each run of rows starts from zero, which bounds the drift of float32.
    """
    if copies * ranges == 1 and rows <= LONGEST_SUM:
        kernel(0, rows, 0, items, *args, *sums)
        return
    parts = [sums, *([np.zeros_like(total) for total in sums] for _ in range(copies - 1))]
    runs = [
        iter(range(copy * rows // copies, (copy + 1) * rows // copies, LONGEST_SUM))
        for copy in range(copies)
        for _ in range(ranges)
    ]

    def task(ticket: int) -> None:
        copy, part = divmod(ticket, ranges)
        stop, own = (copy + 1) * rows // copies, slice(part * items // ranges, (part + 1) * items // ranges)
        try:
            for number, first in enumerate(runs[ticket]):
                into = (
                    [np.zeros(total.shape, total.dtype) for total in sums]
                    if restarts and number
                    else parts[copy]
                )
                kernel(first, min(first + LONGEST_SUM, stop), own.start, own.stop, *args, *into)
                if into is not parts[copy]:
                    _add(parts[copy], into, own)
        except BaseException:  # after Ctrl-C, the other threads find no more runs
            deque(chain(*runs), maxlen=0)
            raise

    run_tasks(task, copies * ranges, copies * ranges)
    for other in parts[1:]:
        _add(sums, other, slice(None))


def _add(totals: Sequence[NDArray], parts: Sequence[NDArray], items: slice) -> None:
    for total, part in zip(totals, parts, strict=True):
        total[items] += part[items]
