"""What the benchmarks share: a timer, and Markdown rows."""

import statistics
import time
from collections.abc import Callable

import torch


def best_time(call: Callable[[], object], repeats: int = 5, budget: float = 3.0) -> float:
    """Seconds of the fastest of `repeats` calls; slow calls are repeated only while `budget` seconds last."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def typical_time(call: Callable[[], object], device: str, budget: float = 0.5) -> float:
    """Median seconds of the calls that fit in `budget`, at least three, after one that warms up.

    Slow calls are repeated only until they have taken a second.
    """
    call()
    times: list[float] = []
    end = time.perf_counter() + budget
    while (len(times) < 3 and sum(times) < 1) or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        if device != "cpu":
            torch.accelerator.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def print_row(*cells: object, header: bool = False) -> None:
    print("\n" * header + "| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + " --- |" * len(cells))
