"""OBJ and OFF files. trimesh skips indented or tabbed faces, renumbers nodes and fans dented polygons."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from ..._inputs import Floats, Ints
from .contents import Block, Contents, Fields, polygon_blocks
from .numbers import as_lines


def _lines(content: bytes, ignored: bytes) -> Iterator[list[bytes]]:
    """The words of each line. It goes in parts, since Ctrl-C is not heard within one."""
    file = io.BytesIO(re.sub(rb"\\\r?\n", b" ", content.removeprefix(b"\xef\xbb\xbf")))
    while part := file.read(2**22) + file.readline():
        yield from filter(None, map(bytes.split, re.sub(rb"#[^\r\n]*|" + ignored, b" ", part).splitlines()))


def _blocks(faces: Sequence[Sequence[int]]) -> list[Block]:
    return polygon_blocks(
        *(np.fromiter(each, np.int64) for each in (chain.from_iterable(faces), map(len, faces)))
    )


def _colours(has_colours: bool) -> Fields:
    return Fields(unread=["the nodes' colours"] * has_colours)


def read_obj(file: Path, with_fields: bool) -> Contents:
    # Tuples of numbers cost the garbage collector nothing, and lists most of the time.
    points, faces, has_colours = list[tuple[float, ...]](), [], False
    for key, *words in _lines(file.read_bytes(), rb"/(?<=\d/)[-\d/]*"):  # a corner's texture and normal go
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
    head, *rows = _lines(content, rb"[A-Z]*OFF")
    n_points, n_faces = map(int, head[:2])
    faces = [list(map(int, row[1 : int(row[0]) + 1])) for row in rows[n_points:] if len(row) > int(row[0])]
    if len(faces) != n_faces:
        raise ValueError(f"it announces {n_faces:,} faces, but holds {len(faces):,}: is it cut short?")
    points = np.array([row[:3] for row in rows[:n_points]], dtype=np.float64)
    return Contents(points, _blocks(faces), _colours(re.search(rb"CN?OFF", content[:200]) is not None))


def obj_bytes(points: Floats, faces: Ints, colours: np.ndarray | None) -> bytes:
    """Of points [n, 3], triangles, and RGBA bytes [n, 4] for the nodes."""
    rows = points if colours is None else np.hstack([points, (colours[:, :3] / 255).round(4)])
    return as_lines("v" + " %r" * rows.shape[1] + "\n", rows) + as_lines("f %d %d %d\n", faces + 1)


def off_bytes(points: Floats, faces: Ints) -> bytes:
    head = f"OFF\n{len(points)} {len(faces)} 0\n".encode()
    return head + as_lines("%r %r %r\n", points) + as_lines("3 %d %d %d\n", faces)
