"""The nearest of some points."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from .._inputs import Floats, Ints
from .._interrupts import stoppable
from ..kernels.cpu.threads import thread_count
from .duplicates import lexical_order
from .extent import bounding_box


@stoppable
def nearest_points(points: Floats, queries: NDArray, rescale: bool) -> Ints:
    """The number [q] of each query's nearest among distinct points [n, d], or -1 if it is not finite.

    Ties fall alike for any order of the points.
    """
    order, (low, high) = lexical_order(points), bounding_box(points)
    is_finite = ~(~np.isfinite(queries) @ np.ones(points.shape[1], bool))
    scales = np.where(rescale & (high > low), high - low, 1)
    sites, x = (
        (part - (low + high) / 2) / scales
        for part in (points[order], queries if is_finite.all() else queries[is_finite])
    )
    found = np.full(len(queries), -1)
    if points.shape[1] == 1:
        found[is_finite] = order[np.searchsorted((sites[:-1, 0] + sites[1:, 0]) / 2, x[:, 0])]
    else:
        found[is_finite] = order[
            KDTree(sites, balanced_tree=False).query(x, workers=thread_count(64 * len(x)))[1]
        ]
    return found
