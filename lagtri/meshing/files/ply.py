"""PLY files. trimesh refuses binary ones whose faces differ in size, and splits dented faces wrongly."""

import re
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._inputs import Ints
from .contents import Contents, Fields, polygon_blocks
from .numbers import CUT_SHORT, Numbers

_ORDERS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}
_KINDS = {"char": "i1", "short": "i2", "int": "i4", "uchar": "u1", "ushort": "u2", "uint": "u4"}
_KINDS |= {"float": "f4", "double": "f8"}
_KINDS |= {np.dtype(kind).name: kind for kind in [*_KINDS.values(), "i8", "u8"]}


class _Property(NamedTuple):
    name: str
    kind: str
    count_kind: str | None  # of a list


class _Lists(NamedTuple):
    items: np.ndarray  # [sum of sizes]
    sizes: Ints


def read_ply(file: Path, with_fields: bool) -> Contents:
    parts = re.split(rb"end_header[ \t]*\r?\n", file.read_bytes(), maxsplit=1)
    if len(parts) < 2:
        raise ValueError("it has no end_header: is it a whole PLY file?")
    order, elements = None, list[tuple[str, int, list[_Property]]]()
    for line in parts[0].decode(errors="replace").splitlines():
        match line.split():
            case ["format", encoding, _]:
                order = _ORDERS[encoding]
            case ["element", name, count]:
                elements.append((name, int(count), []))
            case ["property", "list", count_kind, kind, name]:
                elements[-1][2].append(_Property(name, _KINDS[kind], _KINDS[count_kind]))
            case ["property", kind, *words]:
                elements[-1][2].append(_Property(" ".join(words), _KINDS[kind], None))
    numbers = Numbers(parts[1], order)
    found = {name: _read_element(numbers, count, properties) for name, count, properties in elements}
    numbers.finish("numbers")
    nodes, faces = found.get("vertex", {}), found.get("face", {})
    points = np.column_stack([nodes.pop(axis) for axis in "xyz" if axis in nodes])
    corners = faces.pop("vertex_indices", None) or faces.pop("vertex_index", None)
    fields = Fields()
    extras = [f"the element {name!r}" for name in found if found[name] and name not in ("vertex", "face")]
    for given, kept in ((nodes, fields.nodes), (faces, fields.cells)):
        kept |= {name: column for name, column in given.items() if not isinstance(column, _Lists)}
        fields.unread += [f"{name!r}, which holds lists" for name in given if name not in kept]
    return Contents(points, polygon_blocks(*corners) if corners else [], fields, extras)


def _read_element(numbers: Numbers, count: int, properties: list[_Property]) -> dict:
    """An array [count] or `_Lists` for each property."""
    if not count or not properties:
        return {}
    position, columns = _row_starts(numbers, count, properties), dict[str, np.ndarray | _Lists]()
    for name, kind, count_kind in properties:
        if count_kind is None:
            columns[name] = numbers.at(position, kind, 1)[:, 0]
            position = position + numbers.size(kind)
            continue
        sizes = numbers.at(position, count_kind, 1)[:, 0]
        position = position + numbers.size(count_kind)
        within = np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)
        items = numbers.at(position.repeat(sizes) + within * numbers.size(kind), kind, 1)[:, 0]
        columns[name], position = _Lists(items, sizes), position + sizes * numbers.size(kind)
    return columns


def _row_starts(numbers: Numbers, count: int, properties: list[_Property]) -> Ints:
    """The position [count] of each row. It moves `numbers` past the last."""
    lists, offset = [], 0  # for each list: the way to its count, that count's kind, and an item's length
    for _, kind, count_kind in properties:
        if count_kind:
            stored = np.dtype(count_kind).char if numbers.byte_order else "d"
            lists.append(
                (offset, count_kind, numbers.size(kind), struct.Struct((numbers.byte_order or "=") + stored))
            )
            offset = 0
        offset += numbers.size(count_kind or kind)
    content, unit, first = memoryview(numbers.items), numbers.items.itemsize, numbers.position

    def end_of_row(position: int) -> int:
        for gap, _, length, layout in lists:
            position += gap
            if (position + 1) * unit > content.nbytes or (
                size := layout.unpack_from(content, position * unit)[0]
            ) < 0:
                raise ValueError(CUT_SHORT)
            position += int(size) * length
        return position + offset

    # Mostly there is one list, and it is as long in all rows as in the first.
    step = end_of_row(first) - first
    if len(lists) <= 1 and first + count * step <= len(numbers.items):
        starts = np.arange(first, first + count * step, step)
        if not any(np.ptp(numbers.at(starts + gap, kind, 1)) for gap, kind, *_ in lists):
            numbers.skip(count * step)
            return starts
    if not lists:
        raise ValueError(CUT_SHORT)
    positions = [first]
    for _ in range(count):
        positions.append(end_of_row(positions[-1]))
    numbers.skip(positions[-1] - first)
    return np.array(positions[:-1])
