"""Find repeated points."""

import numpy as np

from .cell_search import mesh_rounding
from .inputs import Floats, Ints, bounding_box

_MIN_ROWS = 10


def number_rows(rows: np.ndarray) -> tuple[Ints, Ints]:
    """The number [m] of each row among the distinct ones, in order of appearance, and their first rows."""
    order = np.lexsort(rows.T)
    opens = np.r_[True, np.diff(rows[order], axis=0).any(axis=1)]
    first = np.empty(len(rows), np.int64)
    first[order] = order[opens][opens.cumsum() - 1]
    is_first = first == np.arange(len(rows))
    return (is_first.cumsum() - 1)[first], np.flatnonzero(is_first)


def number_points(points: Floats) -> tuple[Ints, Ints]:
    """`number_rows`, where points [m, d] that differ only by rounding are the same."""
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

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


def held_out_fifth(rows: Floats, seed: int) -> np.ndarray:
    """A mask [m]. Copies of a row stay together, or the error would be that on rows the fit has seen."""
    number, distinct = number_rows(rows)
    if len(distinct) < _MIN_ROWS and len(rows) < 10 * _MIN_ROWS:
        raise ValueError(f"there are {len(distinct)} different complete rows, but a fit needs {_MIN_ROWS}")
    if len(distinct) < len(rows) / 10:  # columns with few levels repeat by chance
        number = np.arange(len(rows))
    return np.random.default_rng(seed).permutation(number.max() + 1)[number] <= number.max() // 5
