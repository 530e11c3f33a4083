"""The files that compiled kernels are kept in.

Numba's own break every later run once one is damaged, and two processes can cross their entries in its index.
Here each entry is one file that checks itself, and whatever is wrong with it only means compiling again.
"""

import hashlib
import pickle
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.serialize import dumps

from ._files import write_atomically


def package_checksum() -> str:
    """Kernels take in functions and constants from any file, and Numba watches only a kernel's own."""
    total = 0
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        total = zlib.crc32(path.read_bytes(), total)
    return f"{total:08x}"


class CacheFiles:
    """Numba's interface of `IndexDataCacheFile`. An entry of another `stamp` is replaced, not kept beside."""

    def __init__(self, folder: str, name: str, stamp: str) -> None:
        self._folder, self._name, self._stamp = Path(folder), name, stamp.encode()

    def _path(self, key: Any) -> Path:
        signature, processor, *_ = key
        digest = hashlib.sha256(repr((signature, processor)).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}.{digest}.nbc"

    def _seal(self, payload: bytes) -> bytes:
        return zlib.crc32(payload, zlib.crc32(self._stamp)).to_bytes(4) + self._stamp

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content, start = self._path(key).read_bytes(), len(self._seal(b""))
            if content[:start] == self._seal(content[start:]):
                saved_key, data = pickle.loads(content[start:])
                return data if saved_key == key else None
        return None

    def save(self, key: Any, data: Any) -> None:
        payload = dumps((key, data))
        with suppress(OSError):  # the disk is full
            write_atomically(self._path(key), self._seal(payload) + payload)

    def flush(self) -> None:
        for path in self._folder.glob(f"{self._name}.*.nbc"):
            path.unlink(missing_ok=True)
