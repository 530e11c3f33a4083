"""The slow path of point location, for queries that the walk does not settle."""

import numpy as np

from ..._inputs import MAX_DIM
from ..._jit import Axes, Pointer, stack, subroutine, view
from ..locator import layout
from ..locator.factors import barycentric, nodes_of, record_at
from ..locator.rounding import OWN_STEPS
from .cell_search import may_be_inside, search_cells
from .face_search import search_faces
from .walk import section


@subroutine
def settle(
    axes: Axes,
    locator: Pointer,
    query: Pointer,
    point: Pointer,
    cell: int,
    precision: float,
    rule: int,
    weights: Pointer,
) -> int:
    """The place of a query [d], given its clamp to the box and the outcome of the walk; fills weights."""
    d = len(axes)
    excess, rounding = stack(MAX_DIM, np.float64), stack(MAX_DIM, np.float64)
    clamped, is_nan = 0, False
    for j in range(d):
        is_nan |= query[j] != query[j]
        excess[j] = min(max(query[j] - point[j], -layout.FAR), layout.FAR)
        rounding[j] = view(locator, np.float64)[layout.ROUNDING + j] + OWN_STEPS * precision * abs(point[j])
        clamped |= (abs(excess[j]) > rounding[j]) << j

    reaches_out = rule == layout.NEAREST or rule == layout.LINEAR
    if not is_nan and (reaches_out or not clamped):
        if cell < 0 and may_be_inside(axes, locator, cell, point, rounding):
            cell = search_cells(axes, locator, point, rounding, precision, weights)
        # If the clamped query is in the mesh, it is the closest point, since the mesh is in the box.
        face = search_faces(axes, locator, point, excess, weights) if cell < 0 and reaches_out else -1
        if rule == layout.LINEAR and (face >= 0 or (cell >= 0 and clamped)):
            records = section(locator, layout.RECORDS)
            cell = nodes_of(axes, record_at(axes, records, face))[d + 1] if face >= 0 else cell
            barycentric(axes, record_at(axes, records, cell), query, weights)
            return cell << layout.PLACE_BITS
        if cell >= 0:
            return cell << layout.PLACE_BITS | clamped
        if face >= 0:
            return face << layout.PLACE_BITS

    for k in range(d + 1):
        weights[k] = 0.0 if rule == layout.ZERO and not is_nan else np.nan
    return -1
