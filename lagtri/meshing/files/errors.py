"""Whatever is wrong inside a file is a ValueError that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dis import opmap
from pathlib import Path

from ..._files import check_readable


@contextmanager
def naming_faults(file: Path) -> Iterator[None]:
    check_readable(file)
    try:
        yield
    except Exception as error:  # parsers fail in every way there is
        if _is_explained(error):
            raise ValueError(f"{file}: {error}") from None
        detail = f"{type(error).__name__}: {error}".removesuffix(": ")[:300]
        raise ValueError(f"{file} is cut short, damaged or no {file.suffix} file ({detail})") from error


def _is_explained(error: Exception) -> bool:
    """Whether one of lagtri's own `raise` statements made it, and so worded it for users."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return (
        type(error) is ValueError
        and trace is not None
        and trace.tb_frame.f_globals["__name__"].startswith("lagtri.")
        and trace.tb_frame.f_code.co_code[trace.tb_lasti] == opmap["RAISE_VARARGS"]
    )
