"""Find repeated points."""

__lazy_modules__ = ["scipy.sparse", "scipy.spatial"]

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from .._inputs import Floats, Ints
from .._rows import number_rows
from ..kernels.locator.rounding import mesh_rounding
from .extent import bounding_box

_MOST_COPIES, _JITTER, _MANY_COPIES = 20, 0.01, 0.05  # of a row; of the range; as a share of the rows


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


def row_tags(y: Floats) -> Floats:
    """A number [m] that is the same for equal rows of y [m, c]."""
    return y @ np.random.default_rng(0).uniform(1, 2, y.shape[1]) if y.shape[1] > 1 else y[:, 0]


def copies_joined(x: Floats, tags: Floats) -> Floats:
    """x [m, d], with near copies of a row moved to one place, if the table has many.

    They are a few rows that share a tag [m] which no other has, and lie closer together than to any other.
    """

    order = np.argsort(tags)
    starts = np.flatnonzero(np.r_[True, np.diff(tags[order]) != 0])
    sizes = np.diff(starts, append=len(x))

    def are_many(groups: np.ndarray) -> bool:
        return (sizes - 1)[groups].sum() >= _MANY_COPIES * len(x)

    if not are_many(are_small := sizes <= _MOST_COPIES):
        return x
    low, high = (ends.reduceat(x[order], starts) for ends in (np.minimum, np.maximum))
    centres, ranges = (low + high) / 2, np.ptp(x, axis=0).clip(1e-300)
    widths = np.linalg.norm((high - low) / ranges, axis=1)
    are_copies = are_small & (widths > 0) & (widths <= _JITTER)
    if are_many(are_copies):
        # Rounded targets also repeat within a cluster, but there other rows lie among them.
        distances = KDTree(x / ranges).query(centres[are_copies] / ranges, _MOST_COPIES + 1)[0]
        to_others = np.take_along_axis(distances, sizes[are_copies, None], axis=1)[:, 0]
        are_copies[are_copies] = to_others > 1.5 * widths[are_copies]
    if not are_many(are_copies):
        return x
    joined = x.copy()
    joined[order[are_copies.repeat(sizes)]] = centres[are_copies].repeat(sizes[are_copies], axis=0)
    return joined
