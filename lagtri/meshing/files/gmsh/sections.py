"""The sections of a .msh file, from `$Name` to `$EndName`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...._inputs import Ints
from ..numbers import Numbers

_OPENING = re.compile(rb"\$(\w+)[ \t\r]*\n?")
_NEWEST = 4.2


class Section(NamedTuple):
    name: str
    body: bytes
    version: float
    byte_order: str | None  # None for text
    size_t: str  # the kind of version 4's counts and tags

    def numbers(self, are_whole: bool = False) -> Numbers:
        return Numbers(self.body, self.byte_order, are_whole)

    def first_line(self) -> tuple[bytes, Section]:
        """The line, which is text in binary files too, and the rest."""
        line, _, rest = self.body.lstrip().partition(b"\n")
        return line.strip(), self._replace(body=rest)


def sections(content: bytes) -> Iterator[Section]:
    layout, position = Section("", b"", 1, None, "u8"), 0  # version 1 has no $MeshFormat
    while opening := _OPENING.search(content, position):
        name = opening[1].decode()
        closing = f"$END{name}" if name in ("NOD", "ELM") else f"$End{name}"
        if (end := content.find(closing.encode(), opening.end())) < 0:
            raise ValueError(f"it does not close with {closing}: is it cut short?")
        body, position = content[opening.end() : end], end + len(closing)
        if name == "MeshFormat":
            version, is_binary, size, *one = body.split(None, 3)
            if float(version) > _NEWEST:
                raise ValueError(f"it has version {float(version)}: save it as {_NEWEST} or earlier")
            order = None if is_binary == b"0" else "<" if one[0][0] == 1 else ">"
            layout = Section("", b"", float(version), order, f"u{int(size)}")
        else:
            yield layout._replace(name=name, body=body)


class Tags:
    """The numbers [m] that a file calls its nodes or cells by. They may have gaps, and come in any order."""

    def __init__(self, tags: Ints) -> None:
        self.count, self._table = len(tags), None
        if tags.min(initial=0) >= 0 and (highest := tags.max(initial=0)) <= 16 * len(tags):
            self._table = np.full(highest + 2, -1)
            self._table[tags[::-1]] = np.arange(len(tags))[::-1]
        else:
            self._sorted, self._first = np.unique(tags, return_index=True)

    def places(self, wanted: Ints) -> Ints:
        """The first place of each wanted tag, or -1."""
        if self._table is not None:
            return self._table[wanted.clip(-1, len(self._table) - 1)]
        found = self._sorted.searchsorted(wanted).clip(max=len(self._sorted) - 1)
        return np.where(self._sorted[found] == wanted, self._first[found], -1)
