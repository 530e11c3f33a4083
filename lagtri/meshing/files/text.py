"""OBJ and OFF files. trimesh skips indented or tabbed faces, renumbers nodes and fans dented polygons."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from .contents import Block, Contents, Fields, polygon_blocks


def _lines(content: bytes) -> Iterator[list[bytes]]:
    plain = re.sub(rb"#[^\r\n]*|\\\r?\n", b" ", content.removeprefix(b"\xef\xbb\xbf"))
    return filter(None, map(bytes.split, plain.splitlines()))


def _blocks(faces: Sequence[Sequence[int]]) -> list[Block]:
    return polygon_blocks(*(np.fromiter(each, np.int64) for each in (chain(*faces), map(len, faces))))


def _colours(has_colours: bool) -> Fields:
    return Fields(unread=["the nodes' colours"] * has_colours)


def read_obj(file: Path, with_fields: bool) -> Contents:
    # Tuples of numbers cost the garbage collector nothing, and lists most of the time.
    points, faces, has_colours = list[tuple[float, ...]](), [], False
    plain = re.sub(rb"(?<=\d)/[-\d/]*", b"", file.read_bytes())  # a corner's texture and normal go
    for key, *words in _lines(plain):
        if key.lower() == b"v":
            points.append(tuple(map(float, words[:3])))
            has_colours |= len(words) >= 6
        elif key.lower() == b"f":
            faces.append(
                tuple([number - 1 if number >= 0 else number + len(points) for number in map(int, words)])
            )
    return Contents(np.array(points), _blocks(faces), _colours(has_colours))


def read_off(file: Path, with_fields: bool) -> Contents:
    content = file.read_bytes()
    head, *rows = _lines(re.sub(rb"[A-Z]*OFF", b"", content, count=1))
    n_points, n_faces = map(int, head[:2])
    faces = [list(map(int, row[1 : int(row[0]) + 1])) for row in rows[n_points:] if len(row) > int(row[0])]
    if len(faces) != n_faces:
        raise ValueError(f"it announces {n_faces:,} faces, but holds {len(faces):,}: is it cut short?")
    points = np.array([row[:3] for row in rows[:n_points]], dtype=np.float64)
    return Contents(points, _blocks(faces), _colours(re.search(rb"CN?OFF", content[:200]) is not None))
