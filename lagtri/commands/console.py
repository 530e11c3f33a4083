"""What the commands share: how they speak, name columns, and guard files."""

import csv
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import typer

lazy from ..viz.report import picture_format


def say(text: str, *, err: bool = False) -> None:
    """Print a line; control characters from users' files are shown, not obeyed."""
    typer.echo("".join(c if c.isprintable() else repr(c)[1:-1] for c in text), err=err)


@contextmanager
def plain_messages() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}", err=True)
            yield
    except (ValueError, OSError, MemoryError) as error:
        say(f"error: {str(error) or 'out of memory'}", err=True)
        raise typer.Exit(1) from None


def column_names(given: Sequence[str], option: str) -> list[str]:
    """An option may list several, or come several times."""
    text = ",".join(given)
    names = next(csv.reader([text], skipinitialspace=True), [])
    if not names or not all(names):
        raise ValueError(f"{option} must name columns, with commas between them, but is {text!r}")
    return names


def check_outputs(inputs: Sequence[Path | None], out: Path | None, plot: Path | None = None) -> None:
    """Refuse before the work, not after it."""
    taken = list(filter(None, inputs))
    for path in filter(None, (out, plot)):
        if not path.resolve().parent.is_dir():
            raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
        for other in taken:
            if path.resolve() == other.resolve() or (
                path.exists() and other.exists() and path.samefile(other)
            ):
                raise ValueError(
                    f"writing {path} would overwrite {'the other output' if other is out else 'an input'}"
                )
        taken.append(path)
    if plot:
        picture_format(plot)
