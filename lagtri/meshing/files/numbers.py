"""A run of numbers in a file, read alike whether they are text or binary."""

import numpy as np

from ..._inputs import Ints

CUT_SHORT = "it holds fewer numbers than it announces: is it cut short?"
_ROWS_AT_ONCE = 50_000


class Numbers:
    """Kinds are NumPy's, such as "i4". `position` counts bytes, or in text numbers.

    Args:
        byte_order: "<" or ">", or None for text.
        are_whole: whether text holds integers only, which parse faster.
    """

    def __init__(self, content: bytes, byte_order: str | None, are_whole: bool = False) -> None:
        self.byte_order, self.position = byte_order, 0
        self.items: np.ndarray
        if byte_order:
            self.items = np.frombuffer(content, np.uint8)
            return
        try:
            self.items = np.fromstring(content.strip(), np.int64 if are_whole else np.float64, sep=" ")
        except ValueError:
            raise ValueError("it has other text where numbers belong") from None

    def size(self, kind: str) -> int:
        return int(kind[1]) if self.byte_order else 1

    def at(self, starts: Ints | slice, kind: str, width: int) -> np.ndarray:
        """`width` numbers from each of m positions: [m, width]. The positions must leave room for them."""
        stored = np.dtype(self.byte_order + kind) if self.byte_order else self.items.dtype
        shape = max(len(self.items) - width * self.size(kind) + 1, 0), width
        windows = np.ndarray(shape, stored, self.items, strides=(self.items.itemsize, stored.itemsize))
        with np.errstate(invalid="ignore"):
            return windows[starts].astype(np.float64 if kind[0] == "f" else np.int64)

    def skip(self, length: int) -> None:
        if not 0 <= length <= len(self.items) - self.position:
            raise ValueError(CUT_SHORT)
        self.position += length

    def table(self, count: int, *columns: tuple[str, int]) -> list[np.ndarray]:
        """The next rows, as an array [count, width] for each (kind, width)."""
        lengths, start = [self.size(kind) * width for kind, width in columns], self.position
        if min(lengths) < 0:
            raise ValueError("it announces a negative count")
        self.skip(count * sum(lengths))
        arrays = []
        for column, length in zip(columns, lengths, strict=True):
            arrays.append(self.at(slice(start, start + count * sum(lengths), sum(lengths) or 1), *column))
            start += length
        return arrays

    def integers(self, *kinds: str) -> list[int]:
        return [int(column[0, 0]) for column in self.table(1, *((kind, 1) for kind in kinds))]

    def finish(self, what: str) -> None:
        rest = self.items[self.position :]
        if rest.tobytes().strip() if self.byte_order else len(rest):
            raise ValueError(f"it holds more {what} than it announces")


def as_lines(layout: str, rows: np.ndarray) -> bytes:
    """Rows [m, k] through a %-layout for one. It goes in parts, since Ctrl-C is not heard within one."""
    parts = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
    return b"".join(((layout * len(part)) % tuple(part.ravel().tolist())).encode() for part in parts)
