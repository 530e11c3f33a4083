"""The table that turns a place and its weights into the pairs of an element of higher degree.

It is int32 [FIRST_PLACE + records, k], with a column for each shape function. Its first rows define those:

    function = product over three factors of (SCALES * weight[SLOTS] - OFFSETS), over DIVISOR

Then come rows of -1, for queries without a place, and then each record's rows of the values. A face has those
of its cell. A record's slots are pivoted, so each lists them in an order of its own.

A triangle that is split at its centre has a row for the piece opposite each slot, and the table is then
[rows / 3, 3, k]. A point lies in the piece opposite its least weight. Its weights there are those of the next
two slots less the least, and then three times the least, for the centre.
"""

import numpy as np
from numpy.typing import NDArray

from ..._inputs import MAX_CORNERS, Ints
from ..._jit import Axes, address, kernel, shift, stack
from ..cpu.threads import over_rows
from ..cpu.walk import section
from . import layout
from .build import Locator
from .factors import corner_of, nodes_of, record_at
from .layout import FACTORS, FIRST_PLACE, SCALES, SLOTS
from .resident import Resident

_DIGITS = MAX_CORNERS + 1


class ElementTable(Resident):
    """Each record's rows of the values, after the definition of the functions.

    Args:
        functions: the rows that define them [DIVISOR + 1, k].
        cells: each cell's rows of the values [t, m]; m is k, unless the cells are split.
        corners: [m, p], the corners that the factors of those belong to. Corner d + 1 is the centre.
    """

    def __init__(self, locator: Locator, functions: Ints, cells: Ints, corners: Ints) -> None:
        super().__init__()
        self._locator, self._functions, self._cells, self._corners = locator, functions, cells, corners

    def build(self, with_faces: bool) -> NDArray[np.int32]:
        locator = self._locator.array(layout.NEAREST if with_faces else layout.NAN)
        simplices, functions, cells = self._locator.cells.simplices, self._functions, self._cells
        records = int(locator[layout.N_CELLS] + locator[layout.FACE_LEAVES] * locator[layout.FACES_PER_LEAF])
        pieces = 1 if cells.shape[1] == (width := functions.shape[1]) else 3
        table = np.empty((FIRST_PLACE + pieces * records, width), np.int32)
        table[: len(functions)], table[len(functions) : FIRST_PLACE] = functions, -1
        # A function is known by how many of its factors each corner has, as the digits of a number in base 4.
        keys = (1 << 2 * self._corners).sum(axis=1)
        columns = np.zeros(keys.max() + 1, np.int32)
        columns[keys] = np.arange(len(keys))
        slots = np.where(functions[SCALES:][:FACTORS] != 0, functions[SLOTS:][:FACTORS], MAX_CORNERS).T.copy()
        axes = tuple(range(simplices.shape[1] - 1))
        over_rows(
            _fill, records, pieces * width, axes, locator, simplices, cells, columns, slots, pieces, table
        )
        return table if pieces == 1 else table.reshape(-1, pieces, width)


@kernel
def _fill(
    start: int,
    stop: int,
    axes: Axes,
    locator: Ints,
    simplices: Ints,
    cells: Ints,
    columns: Ints,
    slots: Ints,
    pieces: int,
    table: Ints,
) -> None:
    corners, width = len(axes) + 1, table.shape[1]
    whole, digit = stack(MAX_CORNERS, np.int64), stack(_DIGITS, np.int64)
    digit[MAX_CORNERS] = 0  # of the factors that only fill up a degree below three
    for record in range(start, stop):
        nodes = nodes_of(axes, record_at(axes, section(address(locator), layout.RECORDS), record))
        cell, taken = record if record < len(cells) else nodes[corners], 0
        for slot in range(corners):  # the empty slots of a face come last, and take the remaining corners
            corner = corner_of(corners, shift(address(simplices), cell * corners), nodes[slot])
            while nodes[slot] < 0 and taken >> corner & 1:
                corner += 1
            whole[slot] = digit[slot] = 1 << 2 * corner
            taken |= 1 << corner
        for piece in range(pieces):
            if pieces > 1:
                digit[0], digit[1], digit[2] = (
                    whole[(piece + 1) % 3],
                    whole[(piece + 2) % 3],
                    1 << 2 * corners,
                )
            row = shift(address(table), (FIRST_PLACE + pieces * record + piece) * width)
            for j in range(width):
                own = shift(address(slots), FACTORS * j)
                column = address(columns)[digit[own[0]] + digit[own[1]] + digit[own[2]]]
                row[j] = address(cells)[cell * cells.shape[1] + column]
