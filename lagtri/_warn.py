"""Warnings that point at the user's own line."""

import os
import threading
import warnings

_PACKAGE = os.path.dirname(__file__) + os.sep


class _Thread(threading.local):
    held: list[tuple[str, type[Warning]]] | None = None  # a worker's warnings, for its caller to give


this_thread = _Thread()


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    if this_thread.held is None:
        warnings.warn(message, category, skip_file_prefixes=(_PACKAGE,))
    else:
        this_thread.held.append((message, category))
