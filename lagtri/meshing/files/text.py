"""OBJ and OFF files. trimesh skips indented or tabbed faces, renumbers nodes and fans dented polygons."""

import re
from itertools import groupby

import numpy as np

from ..inputs import Floats, Ints

Blocks = list[tuple[str, Ints]]


def _lines(content: bytes) -> list[list[bytes]]:
    plain = re.sub(rb"#[^\r\n]*|\\\r?\n", b" ", content.removeprefix(b"\xef\xbb\xbf"))
    return [words for line in plain.splitlines() if (words := line.split())]


def _blocks(faces: list[list[int]]) -> Blocks:
    if any(len(face) < 3 for face in faces):
        raise ValueError("it has a face with fewer than three corners: is it cut short?")
    names = {3: "triangle", 4: "quad"}
    return [(names.get(size, "polygon"), np.array(list(run))) for size, run in groupby(faces, len)]


def parse_obj(content: bytes) -> tuple[Floats, Blocks]:
    points: list[list[bytes]] = []
    faces = []
    for key, *words in _lines(content):
        if key.lower() == b"v":
            points.append(words[:3])
        elif key.lower() == b"f":
            numbers = (int(word.partition(b"/")[0]) for word in words)
            faces.append([number - 1 if number >= 0 else number + len(points) for number in numbers])
    return np.array(points, dtype=np.float64), _blocks(faces)


def parse_off(content: bytes) -> tuple[Floats, Blocks]:
    head, *rows = _lines(re.sub(rb"[A-Z]*OFF", b"", content, count=1))
    n_points, n_faces = map(int, head[:2])
    faces = [list(map(int, row[1 : int(row[0]) + 1])) for row in rows[n_points:] if len(row) > int(row[0])]
    if len(faces) != n_faces:
        raise ValueError(f"it announces {n_faces:,} faces, but holds {len(faces):,}: is it cut short?")
    return np.array([row[:3] for row in rows[:n_points]], dtype=np.float64), _blocks(faces)
