"""The `$Elements` section."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...._inputs import Ints
from ..contents import by_value, runs_at
from ..numbers import CUT_SHORT
from .sections import Section


def _family(shape: str, sizes: list[int], *types: int) -> dict[int, tuple[str, int]]:
    return {number: (shape, size) for number, size in zip(types, sizes, strict=False)}


_SIDES = range(2, 12)  # nodes along an edge, for orders 1 to 10
# The shape and the number of nodes, by Gmsh's number for the type. A shape's second family has nodes on its
# edges only.
TYPES = {
    15: ("vertex", 1),
    140: ("vertex", 4),  # a trihedron only glues a quadrilateral to two triangles, and has no volume
    **_family("line", [*_SIDES], 1, 8, 26, 27, 28, *range(62, 67)),
    **_family("triangle", [s * (s + 1) // 2 for s in _SIDES], 2, 9, 21, 23, 25, *range(42, 47)),
    **_family("triangle", [3 * s - 3 for s in _SIDES[2:]], 20, 22, 24, *range(52, 57)),
    **_family("quad", [s**2 for s in _SIDES], 3, 10, 36, 37, 38, *range(47, 52)),
    **_family("quad", [4 * s - 4 for s in _SIDES[1:]], 16, 39, 40, 41, *range(57, 62)),
    **_family("tetra", [s * (s + 1) * (s + 2) // 6 for s in _SIDES], 4, 11, 29, 30, 31, *range(71, 76)),
    **_family("tetra", [6 * s - 8 for s in _SIDES[2:]], 137, 32, 33, *range(79, 84)),
    **_family("hexahedron", [s**3 for s in _SIDES], 5, 12, *range(92, 99)),
    **_family("hexahedron", [12 * s - 16 for s in _SIDES[1:]], 17, *range(99, 106)),
    **_family("wedge", [s**2 * (s + 1) // 2 for s in _SIDES], 6, 13, 90, 91, *range(106, 111)),
    **_family("wedge", [9 * s - 12 for s in _SIDES[1:]], 18, *range(111, 118)),
    **_family("pyramid", [s * (s + 1) * (2 * s + 1) // 6 for s in _SIDES], 7, 14, *range(118, 125)),
    **_family("pyramid", [8 * s - 11 for s in _SIDES[1:]], 19, *range(125, 132)),
}


class Elements(NamedTuple):
    type: int
    tags: Ints  # [t]
    node_tags: Ints  # [t, k]
    order: Ints  # [t], rising through the section


def _size(element_type: int) -> int:
    if element_type not in TYPES:
        raise ValueError(f"it has elements of Gmsh's type {element_type}, which lagtri does not read")
    return TYPES[element_type][1]


def read_elements(section: Section) -> list[Elements]:
    return list(_in_blocks(section) if section.version >= 4 else _one_by_one(section))


def _in_blocks(section: Section) -> Iterator[Elements]:
    numbers, is_first_draft = section.numbers(are_whole=True), section.version == 4
    for _ in range(numbers.integers(*[section.size_t] * (2 if is_first_draft else 4))[0]):
        *_, element_type, count = numbers.integers("i4", "i4", "i4", section.size_t)
        start, kind = numbers.position, "i4" if is_first_draft else section.size_t
        tags, nodes = numbers.table(count, (kind, 1), (kind, _size(element_type)))
        yield Elements(element_type, tags[:, 0], nodes, start + np.arange(count))
    numbers.finish("elements")


def _one_by_one(section: Section) -> Iterator[Elements]:
    line, rest = section.first_line()
    numbers = rest.numbers(are_whole=True)
    (items,) = numbers.table(len(numbers.items) // numbers.size("i4"), ("i4", 1))
    flat = items.ravel()
    has_headers = section.byte_order and section.version < 3
    try:
        *places, end = (_under_headers if has_headers else _in_rows)(flat, int(line), section.version)
    except IndexError:
        raise ValueError(CUT_SHORT) from None
    if end != len(flat):
        raise ValueError(CUT_SHORT if end > len(flat) else "it holds more elements than it announces")
    at_type, at_tag, at_nodes = places
    for element_type, rows in by_value(flat[at_type]):
        nodes = runs_at(flat, at_nodes[rows], _size(element_type))
        yield Elements(element_type, flat[at_tag[rows]], nodes, rows)


def _in_rows(flat: Ints, count: int, version: float) -> tuple[Ints, Ints, Ints, int]:
    """Where each element's type, tag and nodes stand, and where the last ends."""
    # A row has so many numbers at its head, and the last of them counts others.
    head, items, sizes = (
        {1: 5, 2: 3, 3: 4}[int(version)],
        memoryview(flat),
        {k: v[1] for k, v in TYPES.items()},
    )
    starts, position = [], 0
    for _ in range(count):
        starts.append(position)
        if (counted := items[position + head - 1]) < 0:
            raise IndexError
        if head == 3:  # version 2 counts the groups before the nodes, and the others count the nodes
            counted += sizes.get(items[position + 1]) or _size(items[position + 1])
        position += head + counted
    first = np.array(starts, np.int64)
    return first + 1, first, first + head + (flat[first + 2] if head == 3 else 0), position


def _under_headers(flat: Ints, count: int, _: float) -> tuple[Ints, Ints, Ints, int]:
    """`_in_rows` for binary version 2, in which runs of elements share a header."""
    items, headers, position, found = memoryview(flat), [], 0, 0
    while found < count:
        element_type, run, groups = items[position], items[position + 1], items[position + 2]
        headers.append(position)
        position += 3 + run * (1 + groups + _size(element_type))
        found += run
        if run < 0 or groups < 0 or position > len(flat):
            raise IndexError
    first = np.array(headers, np.int64)
    runs = flat[first + 1]
    widths = (np.diff(first, append=position) - 3) // runs.clip(1)
    header, within = first.repeat(runs), np.arange(found) - (runs.cumsum() - runs).repeat(runs)
    starts = header + 3 + within * widths.repeat(runs)
    return header, starts, starts + 1 + flat[header + 2], position
