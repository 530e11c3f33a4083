"""What each format's reader gives, before its cells are split into simplices."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._inputs import Floats, Ints


class Block(NamedTuple):
    """Cells of one shape. A cell lists its corners first, in VTK's order, and then any other nodes."""

    shape: str
    nodes: Ints  # [t, k]
    rows: Ints  # [t], the place of each cell in the file, and so in its cell fields


@dataclass
class Fields:
    """Arrays by name, with a row for each node or cell. Those named in `times` have steps on axis 1."""

    nodes: dict[str, np.ndarray] = field(default_factory=dict)
    cells: dict[str, np.ndarray] = field(default_factory=dict)
    times: dict[str, Floats] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)  # in words, the fields that fit neither nodes nor cells
    extras: list[str] = field(default_factory=list)  # in words, what else a converted file would lack


@dataclass
class Contents:
    points: np.ndarray  # [n, 1 to 3]
    blocks: list[Block]
    fields: Fields = field(default_factory=Fields)
    extras: list[str] = field(default_factory=list)  # in words, what else a converted file would lack
    is_nodal: bool = True  # False if cells of higher order have control points, which their fields miss


def by_value(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each of the few values among keys [m], and the places that have it."""
    values = np.unique(keys) if (keys != keys[:1]).any() else keys[:1]
    return ((int(key), np.flatnonzero(keys == key)) for key in values)


def runs_at(items: np.ndarray, starts: Ints, size: int) -> np.ndarray:
    """[t, size] from flat items and the starts [t] of runs among them."""
    return sliding_window_view(items, size)[starts]


def polygon_blocks(corners: Ints, sizes: Ints) -> list[Block]:
    """Of faces whose corners [sum of sizes] follow each other."""
    if (sizes < 3).any():
        raise ValueError(f"face {np.argmax(sizes < 3)} has fewer than three corners")
    starts = sizes.cumsum() - sizes
    return [Block("polygon", runs_at(corners, starts[rows], size), rows) for size, rows in by_value(sizes)]
