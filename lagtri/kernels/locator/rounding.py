"""What counts as inside a cell.

A point is in a cell if its weights are not negative, or if moving each coordinate by its rounding could make
them so. So a node or a point on the boundary is never outside, in float32 or at any offset or scale.
"""

import numpy as np

from ..._inputs import EPS, Floats

# A weight above -ON_FACET needs no second opinion from the next cell.
ON_FACET = 2.0**-50
# A coordinate's rounding is this many float64 steps at the mesh's scale, since it may be computed from the
# nodes, and this many steps of its own dtype.
MESH_STEPS, OWN_STEPS = 8, 2
# The facets of a sliver, moved by rounding, meet far beyond its tip. The weights must therefore reproduce
# the point to this many roundings plus this share of the cell's extent.
DRIFT_ROUNDINGS, DRIFT_SHARE = 64, 2.0**-10


def mesh_rounding(box: Floats) -> Floats:
    """The rounding [d] of coordinates that were computed from nodes in a box [2, d]."""
    return MESH_STEPS * EPS * np.abs(box).max(axis=0)
