"""The sections of values, which Gmsh calls views. Each holds one time step of some nodes or cells."""

import re

import numpy as np

from ...._columns import unused_name
from ...._inputs import Floats, Ints
from ..contents import Fields
from .sections import Section, Tags

_LINE = re.compile(rb"\s*([^\n]*?)[ \t\r]*\n")
type Steps = dict[tuple[int, float], Floats]  # by number and time


def read_views(views: list[Section], nodes: Tags, cells: Tags) -> Fields:
    """What a view leaves out is NaN."""
    fields, found = Fields(), dict[tuple[str, str], Steps]()
    for section in views:
        name, step, width, count, rest = _header(section)
        if section.name == "ElementNodeData":
            fields.unread.append(f"{name!r}, which has a value for each corner of each cell")
            continue
        tags, values = _values(rest, count, width)
        owners = nodes if section.name == "NodeData" else cells
        places = owners.places(tags)
        places, values = places[places >= 0], values[places >= 0]
        # The sections of partitions complete each other. One that contradicts is another view of that name.
        refused: set[str] = set()
        while not _agrees(
            found.get((section.name, key := unused_name(name, refused)), {}), step, places, values
        ):
            refused.add(key)
        steps = found.setdefault((section.name, key), {})
        if step not in steps:
            steps[step] = np.full((owners.count, width), np.nan)
        steps[step][places] = values
    for (kind, name), steps in found.items():
        order = sorted(steps)
        array = np.stack([steps[step] for step in order], axis=1) if len(steps) > 1 else steps[order[0]]
        own = fields.nodes if kind == "NodeData" else fields.cells
        name = unused_name(name, fields.nodes | fields.cells)
        own[name] = array[..., 0] if array.shape[-1] == 1 else array
        if len(steps) > 1:
            fields.times[name] = np.array([time for _, time in order])
    fields.unread = list(dict.fromkeys(fields.unread))
    return fields


def _agrees(steps: Steps, step: tuple[int, float], places: Ints, values: Floats) -> bool:
    if any(array.shape[1] != values.shape[1] for array in steps.values()):
        return False
    return step not in steps or bool((np.isnan(old := steps[step][places]) | (old == values)).all())


def _header(section: Section) -> tuple[str, tuple[int, float], int, int, Section]:
    """The name, step, components and rows, and what follows them."""
    position = 0

    def line() -> bytes:
        nonlocal position
        if not (match := _LINE.match(section.body, position)):
            raise ValueError(f"the header of a ${section.name} section is incomplete")
        position = match.end()
        return match[1]

    texts, reals, integers = ([line() for _ in range(int(line()))] for _ in range(3))
    name = texts[0].strip(b'"').decode(errors="replace") if texts else ""
    number, width, count = map(int, integers[:3])
    step = number, float(reals[0]) if reals else 0.0
    return name or "values", step, width, count, section._replace(body=section.body[position:])


def _values(section: Section, count: int, width: int) -> tuple[Ints, Floats]:
    numbers = section.numbers()
    if section.version < 4.2:
        parts = [numbers.table(count, ("i4", 1), ("f8", width))]
    else:
        parts = []
        for _ in range(numbers.integers(*[section.size_t] * 4)[0]):
            (rows,) = numbers.integers(section.size_t)
            parts.append(numbers.table(rows, (section.size_t, 1)) + numbers.table(rows, ("f8", width)))
    numbers.finish("values")
    tags, values = zip([np.empty((0, 1), np.int64), np.empty((0, width))], *parts, strict=True)
    return np.concatenate(tags)[:, 0], np.concatenate(values)
