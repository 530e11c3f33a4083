"""OBJ and OFF files. trimesh skips indented or tabbed faces, renumbers nodes and fans dented polygons."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from ..inputs import Floats, Ints

Blocks = list[tuple[str, Ints]]


def _lines(content: bytes) -> Iterator[list[bytes]]:
    plain = re.sub(rb"#[^\r\n]*|\\\r?\n", b" ", content.removeprefix(b"\xef\xbb\xbf"))
    return filter(None, map(bytes.split, plain.splitlines()))


def _blocks(faces: Sequence[Sequence[int]]) -> Blocks:
    if any(len(face) < 3 for face in faces):
        raise ValueError("it has a face with fewer than three corners: is it cut short?")
    names = {3: "triangle", 4: "quad"}
    return [(names.get(size, "polygon"), np.array(list(run))) for size, run in groupby(faces, len)]


def parse_obj(content: bytes) -> tuple[Floats, Blocks]:
    # Tuples of numbers cost the garbage collector nothing, and lists most of the time.
    points, faces = list[tuple[float, ...]](), []
    for key, *words in _lines(re.sub(rb"(?<=\d)/[-\d/]*", b"", content)):  # a corner's texture and normal go
        if key.lower() == b"v":
            points.append(tuple(map(float, words[:3])))
        elif key.lower() == b"f":
            faces.append(
                tuple([number - 1 if number >= 0 else number + len(points) for number in map(int, words)])
            )
    return np.array(points), _blocks(faces)


def parse_off(content: bytes) -> tuple[Floats, Blocks]:
    head, *rows = _lines(re.sub(rb"[A-Z]*OFF", b"", content, count=1))
    n_points, n_faces = map(int, head[:2])
    faces = [list(map(int, row[1 : int(row[0]) + 1])) for row in rows[n_points:] if len(row) > int(row[0])]
    if len(faces) != n_faces:
        raise ValueError(f"it announces {n_faces:,} faces, but holds {len(faces):,}: is it cut short?")
    return np.array([row[:3] for row in rows[:n_points]], dtype=np.float64), _blocks(faces)
