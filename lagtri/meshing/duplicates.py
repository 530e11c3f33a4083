"""Find repeated points."""

__lazy_modules__ = ["scipy.sparse", "scipy.spatial"]

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from .._inputs import Floats, Ints
from .._rows import number_rows
from ..kernels.locator.rounding import mesh_rounding
from .extent import bounding_box


def lexical_order(points: Floats) -> Ints:
    """Of points [m, d] by their first coordinate, and where that ties by the next."""
    order = np.argsort(points[:, 0])
    return order if np.diff(points[order, 0]).all() else np.lexsort(points.T[::-1])


def number_points(points: Floats) -> tuple[Ints, Ints]:
    """`number_rows`, where points [m, d] that differ only by rounding are the same."""

    steps = np.rint(points / mesh_rounding(np.array(bounding_box(points))).clip(1e-300))
    # Points that are apart along some direction are apart, and one sort shows that for most inputs.
    direction = np.sqrt([2, 3, 5, 7, 11, 13][: points.shape[1]])
    if np.diff(np.sort((steps * direction).sum(axis=1))).min(initial=np.inf) > 2 * direction.sum():
        return np.arange(len(points)), np.arange(len(points))
    number, first = number_rows(steps)
    pairs = KDTree(steps[first], balanced_tree=False).query_pairs(1, p=np.inf, output_type="ndarray")
    if not len(pairs):
        return number, first
    groups = csgraph.connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(first),) * 2))[1]
    return number_rows(groups[number, None])
