"""The `$Nodes` section."""

import numpy as np

from ...._inputs import Floats, Ints
from ..numbers import Numbers
from .sections import Section

_TAG, _PLACE = ("i4", 1), ("f8", 3)


def read_nodes(section: Section) -> tuple[Ints, Floats]:
    """Tags [n] and coordinates [n, 3]. Parameters along curves and surfaces are passed over."""
    if section.version >= 4:
        numbers = section.numbers()
        n_blocks = numbers.integers(*[section.size_t] * (2 if section.version == 4 else 4))[0]
        parts = [_block(numbers, section) for _ in range(n_blocks)]
    else:
        line, rest = section.first_line()
        numbers, count = rest.numbers(), int(line)
        if section.version == 3 or section.name == "ParametricNodes":
            parts = [_with_entity(numbers, section.version) for _ in range(count)]
        else:
            parts = [numbers.table(count, _TAG, _PLACE)]
    numbers.finish("nodes")
    tags, places = zip([np.empty((0, 1), np.int64), np.empty((0, 3))], *parts, strict=True)
    return np.concatenate(tags)[:, 0], np.concatenate(places)


def _block(numbers: Numbers, section: Section) -> list[np.ndarray]:
    first, second, is_parametric, count = numbers.integers("i4", "i4", "i4", section.size_t)
    if section.version == 4:
        return numbers.table(count, _TAG, _PLACE, ("f8", second * is_parametric))[:2]
    (tags,) = numbers.table(count, (section.size_t, 1))
    return [tags, numbers.table(count, _PLACE, ("f8", first * is_parametric))[0]]


def _with_entity(numbers: Numbers, version: float) -> list[np.ndarray]:
    """One node. Version 2 adds its entity's dimension and tag, and version 3 the reverse, or a 0."""
    *node, first = numbers.table(1, _TAG, _PLACE, _TAG)
    if version < 3 or first.item():
        (second,) = numbers.integers("i4")
        numbers.skip(numbers.size("f8") * ((first.item() if version < 3 else second) % 3))
    return node
