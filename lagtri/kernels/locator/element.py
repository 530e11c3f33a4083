"""The table that turns a place and its weights into the pairs of an element of higher degree.

It is int32 [FIRST_PLACE + records, k], with a column for each shape function. Its first rows define those:

    function = product over three factors of (SCALES * weight[SLOTS] - OFFSETS), over DIVISOR

Then comes a row of -1, for queries without a place, and then each record's rows of the values. A face has
those of its cell. A record's slots are pivoted, so each lists them in an order of its own.

Triangles that are split in three at their centre have SPLIT_WIDTH functions of four weights: those of the
corners less the least of them, and three times the least, which is the weight of the centre.
"""

import numpy as np
from numpy.typing import NDArray

from ..._inputs import MAX_CORNERS, Ints
from ..._jit import Axes, Pointer, address, kernel, shift, stack
from ..cpu.threads import over_rows
from ..cpu.walk import section
from . import layout
from .build import Locator
from .factors import corner_of, nodes_of, record_at
from .layout import FACTORS, FIRST_PLACE, SCALES, SLOTS
from .resident import Resident


class ElementTable(Resident):
    """Of the rows that define the functions [FIRST_PLACE - 1, k], and each cell's rows of values [t, k]."""

    def __init__(self, locator: Locator, functions: Ints, cells: Ints) -> None:
        super().__init__()
        self._locator, self._functions, self._cells = locator, functions, cells

    def build(self, with_faces: bool) -> NDArray[np.int32]:
        locator = self._locator.array(layout.NEAREST if with_faces else layout.NAN)
        simplices, functions = self._locator.cells.simplices, self._functions
        records = int(locator[layout.N_CELLS] + locator[layout.FACE_LEAVES] * locator[layout.FACES_PER_LEAF])
        table = np.empty((FIRST_PLACE + records, width := functions.shape[1]), np.int32)
        table[: FIRST_PLACE - 1], table[FIRST_PLACE - 1] = functions, -1
        # A function is known by how many of its factors each corner has, as the digits of a number in base 4.
        digits = (functions[SCALES:][:FACTORS] != 0) << 2 * functions[SLOTS:][:FACTORS]
        columns = np.zeros(digits.sum(axis=0).max() + 1, np.int32)
        columns[digits.sum(axis=0)] = np.arange(width)
        axes = tuple(range(simplices.shape[1] - 1))
        over_rows(_fill, records, width, axes, locator, simplices, self._cells, columns, table)
        return table


@kernel
def _fill(
    start: int, stop: int, axes: Axes, locator: Ints, simplices: Ints, cells: Ints, columns: Ints, table: Ints
) -> None:
    corners, width = len(axes) + 1, table.shape[1]
    digit: Pointer = stack(MAX_CORNERS, np.int64)
    for record in range(start, stop):
        nodes = nodes_of(axes, record_at(axes, section(address(locator), layout.RECORDS), record))
        cell, taken = record if record < len(cells) else nodes[corners], 0
        if corners < MAX_CORNERS:
            digit[corners] = 1 << 2 * corners  # of a split cell's centre
        for slot in range(corners):  # the empty slots of a face come last, and take the remaining corners
            corner = corner_of(corners, shift(address(simplices), cell * corners), nodes[slot])
            while nodes[slot] < 0 and taken >> corner & 1:
                corner += 1
            digit[slot], taken = 1 << 2 * corner, taken | 1 << corner
        for j in range(width):
            key = 0
            for m in range(FACTORS):
                at = m * width + j
                key += digit[address(table)[SLOTS * width + at]] * (address(table)[SCALES * width + at] != 0)
            column = address(columns)[key]
            address(table)[(FIRST_PLACE + record) * width + j] = address(cells)[cell * width + column]
