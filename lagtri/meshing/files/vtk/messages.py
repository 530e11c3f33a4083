"""VTK does not raise. It prints a message and goes on with what it has."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from vtkmodules.vtkCommonCore import vtkLogger, vtkObject, vtkOutputWindow, vtkStringOutputWindow

_LOCK = threading.Lock()  # where the messages go is one setting for the whole process


class VtkError(Exception):
    pass


@contextmanager
def raising_messages() -> Iterator[list[str]]:
    """Raise VTK's first error or warning as the block ends: a cut file may give no more than a warning.

    The list then holds the names of the arrays that VTK read only the first of.
    """
    repeated: list[str] = []
    with _LOCK:
        window, level, shown = (
            vtkOutputWindow.GetInstance(),
            vtkLogger.GetCurrentVerbosityCutoff(),
            vtkObject.GetGlobalWarningDisplay(),
        )
        vtkOutputWindow.SetInstance(log := vtkStringOutputWindow())
        vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
        vtkObject.SetGlobalWarningDisplay(True)
        try:
            yield repeated
        finally:
            vtkOutputWindow.SetInstance(window)
            vtkLogger.SetStderrVerbosity(level)
            vtkObject.SetGlobalWarningDisplay(shown)
    text = log.GetOutput()  # bytes, if it quotes a part of the file that is no UTF-8
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    for message in re.findall(r"(?m)^\w*\s?(?:ERROR|Warning): In .*\n(?:\w+ \(\w+\): )?(.*)", text):
        if name := re.search(r"array named (.*) already exists", message):
            repeated.append(name[1])
        elif "ile version" not in message:  # a newer version that does not parse gives an error too
            raise VtkError(message)
