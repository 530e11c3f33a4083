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

    Ties fall alike for any order of the points. A query whose squared distances overflow gets -1 too.
    """
    order, (low, high) = lexical_order(points), bounding_box(points)
    sites, x = points[order], queries.astype(np.float64, copy=False)
    if rescale:
        scales = np.where(high > low, high - low, 1)
        sites, x = (sites - low) / scales, (x - low) / scales
    if not (is_whole := np.isfinite(x).all()):
        is_finite = np.isfinite(x).all(axis=1)
        x = np.where(is_finite[:, None], x, 0)
    if points.shape[1] == 1:
        found = np.searchsorted((sites[:-1, 0] + sites[1:, 0]) / 2, x[:, 0])
    else:
        found = KDTree(sites, balanced_tree=False).query(x, workers=thread_count(64 * len(x)))[1]
    order = np.append(order, -1)  # the tree answers n if it finds none
    return order[found] if is_whole else np.where(is_finite, order[found], -1)
