"""A progress bar that appears only once the work has proved long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

Report = Callable[[float, str], None]  # the share that is done, and what is going on
_PATIENCE = 1.0  # seconds


@contextmanager
def progress(shown: bool) -> Iterator[Report]:
    """The bar is drawn on a terminal's stderr or in Jupyter, and removed at the end."""
    start, bars = time.monotonic(), list[Any]()

    def report(share: float, text: str) -> None:
        if not shown or time.monotonic() - start < _PATIENCE:
            return
        if not bars:  # the GPU check's hosts have neither rich nor lazy imports
            from rich.console import Console
            from rich.progress import BarColumn, Progress

            console = Console(stderr=True)
            silent = not (console.is_terminal or console.is_jupyter)
            columns = "{task.description}", BarColumn(), "{task.percentage:.0f}%"
            bars.append(
                stack.enter_context(Progress(*columns, console=console, transient=True, disable=silent))
            )
            bars[0].add_task(text, total=1)
        bars[0].update(0, completed=share, description=text)

    with ExitStack() as stack:
        yield report
