"""What the benchmarks share: a timer, and Markdown rows."""

import time
from collections.abc import Callable


def best_time(call: Callable[[], object], repeats: int = 5, budget: float = 3.0) -> float:
    """Seconds of the fastest of `repeats` calls; slow calls are repeated only while `budget` seconds last."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def print_row(*cells: object, header: bool = False) -> None:
    print("\n" * header + "| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + " --- |" * len(cells))
