"""A coarse grid that counts the cells whose boxes reach each bucket.

A query in a bucket with none is outside the mesh, and needs no search of the cell tree.
"""

import numpy as np

from ..._inputs import MAX_DIM, Floats, Ints
from ..._jit import Axes, address, kernel, stack
from .cell_tree import axis_span
from .rounding import MESH_STEPS, OWN_STEPS

_MAX_BUCKETS = 2**14
_ROUNDING = (OWN_STEPS + 1) * float(np.finfo(np.float32).eps) + MESH_STEPS * float(np.finfo(np.float64).eps)


@kernel
def _mark_corners(axes: Axes, corners: Floats, frame: Floats, side: int, marks: Ints) -> None:
    """Add ±1 at the corners of each cell's box, such that running sums along all axes give the counts."""
    d = len(axes)
    first, past = stack(MAX_DIM, np.int64), stack(MAX_DIM, np.int64)
    for cell in range(len(corners)):
        for j in range(d):
            low, high = axis_span(axes, address(corners), cell, j)
            first[j] = max((low - frame[2, j] - frame[0, j]) * frame[1, j], 0.0)
            past[j] = min((high + frame[2, j] - frame[0, j]) * frame[1, j] + 1, side + 1)
        for corner in range(1 << d):
            at, sign = 0, 1
            for j in range(d):
                at = at * (side + 2) + (past[j] if corner >> j & 1 else first[j])
                sign = -sign if corner >> j & 1 else sign
            address(marks)[at] += sign


def build_cover(corners: Floats, box: Floats) -> tuple[Ints, int]:
    """Counts for cells [t, d + 1, d] within a box [2, d], and `side`, the number of buckets along the box.

    The array has side + 2 buckets along each axis: one more holds the box's far end, and the last is empty.
    """
    count, _, dim = corners.shape
    side = max(1, round(min(8 * count, _MAX_BUCKETS) ** (1 / dim)) - 2)
    frame = np.array([box[0], side / (box[1] - box[0]), _ROUNDING * np.abs(box).max(axis=0)])
    marks = np.zeros((side + 2,) * dim, np.int32)
    _mark_corners(tuple(range(dim)), corners, frame, side, marks)
    for axis in range(dim):
        np.cumsum(marks, axis, out=marks)
    return marks, side
