"""Check files, and write them so that a failure never harms the one that is there."""

import os
import secrets
import shutil
from pathlib import Path

FilePath = str | os.PathLike[str]


def check_readable(path: FilePath) -> None:
    """Python's errors for a missing or unreadable file are clearer than the parsers'."""
    Path(path).open("rb").close()


def write_atomically(path: FilePath, content: bytes) -> None:
    target = Path(path).resolve()  # write through a link rather than replace it
    draft = target.with_name(f".lagtri-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
