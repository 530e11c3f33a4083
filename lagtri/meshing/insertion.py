"""Delaunay triangulation by inserting one point at a time, for inputs on which Qhull fails or is slow.

Each point replaces the cells whose spheres hold it (Bowyer and Watson). Cells on a node at infinity close the
hull. Random weights can break the ties of co-spherical points, so that no flat cell arises inside.
"""

__lazy_modules__ = ["scipy.spatial"]

from functools import reduce

import numpy as np
from scipy.spatial import KDTree

from .._inputs import MAX_CORNERS, Floats, Ints, max_cells
from .._interrupts import stop_flag
from .._jit import Axes, Pointer, address, inline, kernel, shift, stack
from .predicates import is_positive

_INFINITY = -1
_FREE = -2  # in the first slot of a cell that is not in use
# Of each axis's range: far above the error of the precise determinant, and far below the squared spacing, or
# points in a line would become cells.
_JIGGLE = 2.0**-76


@inline
def _is_positive_with(axes: Axes, sites: Pointer, cell: Pointer, slot: int, site: int) -> bool:
    """Whether the cell is positively oriented with `site` in `slot`."""
    rows = stack(MAX_CORNERS, np.int32)
    for k in range(len(axes)):
        rows[k] = cell[k + (k >= slot)]
    return is_positive(axes, axes, sites, sites, rows, site) == (slot % 2 == 0)


@inline
def _slot_of(d: int, row: Pointer, value: int) -> int:
    slot = -1
    for k in range(d + 1):
        slot += (k + 1) * (row[k] == value)
    return slot


@inline
def _conflicts(axes: Axes, sites: Pointer, metric: Pointer, cell: Pointer, site: int) -> bool:
    d = len(axes)
    slot = _slot_of(d, cell, _INFINITY)
    if slot >= 0:
        return _is_positive_with(axes, sites, cell, slot, site)
    return is_positive(axes, axes + (d,), sites, metric, cell, site) == (d % 2 == 0)  # noqa: RUF005


@kernel
def _doubled(array: Ints) -> Ints:
    larger = np.empty(2 * len(array), np.int32)
    for i in range(len(larger)):
        larger[i] = array[i] if i < len(array) else _FREE
    return larger


@inline
def _walk(
    axes: Axes, sites: Pointer, cells: Pointer, links: Pointer, cell: int, site: int, steps: int
) -> int:
    """From a finite cell to the one that holds the site, or to a hull cell that sees it; -1 if lost."""
    d, previous = len(axes), -1
    for _ in range(steps):
        nodes = shift(cells, cell * (d + 1))
        if _slot_of(d, nodes, _INFINITY) >= 0:
            return cell
        for k in range(d + 1):
            other = links[cell * (d + 1) + k]
            if other != previous and not _is_positive_with(axes, sites, nodes, k, site):
                previous, cell = cell, other
                break
        else:
            return cell
    return -1


@kernel
def _insert_all(
    axes: Axes, all_sites: Floats, all_metric: Floats, cells: Ints, links: Ints, limit: int, stop: np.ndarray
) -> Ints:
    """Insert sites into the flat arrays of a first simplex and its hull. Returns the cells, or none."""
    d = len(axes)
    corners, sites, metric = d + 1, address(all_sites), address(all_metric)
    used, free, last = d + 2, -1, 0  # free cells are chained through their first link
    # Per cell: 3 * site if it is in this site's cavity, 1 more if beside it, 2 more if new.
    marks: Ints = np.zeros(used, np.int32)
    cavity: Ints = np.zeros(used, np.int32)
    if not _is_positive_with(axes, sites, address(cells), 0, cells[0]):
        for at in range(0, len(cells), corners):
            cells[at], cells[at + 1] = cells[at + 1], cells[at]
            links[at], links[at + 1] = links[at + 1], links[at]

    for site in range(corners, len(all_sites)):
        inside = 3 * site
        cavity[0], size, rim = _walk(axes, sites, address(cells), address(links), last, site, used), 1, 0
        if cavity[0] < 0 or used > limit or stop[0]:
            return cells[:0]
        marks[cavity[0]] = inside
        done = 0
        while done < size:
            for k in range(corners):
                other = links[cavity[done] * corners + k]
                if marks[other] < inside:
                    hit = _conflicts(axes, sites, metric, shift(address(cells), other * corners), site)
                    marks[other], cavity[size] = inside + 1 - hit, other
                    size += hit
                rim += marks[other] != inside
            done += 1
        while used + rim >= len(marks):
            cells, links, marks, cavity = _doubled(cells), _doubled(links), _doubled(marks), _doubled(cavity)

        # Join the site to each facet of the cavity's rim. The old cell's link then leads to the new cell.
        for old in cavity[:size]:
            for k in range(corners):
                outer = links[old * corners + k]
                if marks[outer] == inside:
                    continue
                if free >= 0:
                    new, free = free, links[free * corners]
                else:
                    new, used = used, used + 1
                for j in range(corners):
                    cells[new * corners + j] = site if j == k else cells[old * corners + j]
                links[outer * corners + _slot_of(d, shift(address(links), outer * corners), old)] = new
                links[new * corners + k], links[old * corners + k], marks[new] = outer, new, inside + 2
                if _slot_of(d, shift(address(cells), new * corners), _INFINITY) < 0:
                    last = new
        # Two new cells meet at each ridge of the rim: turn about it through the cavity to find the other.
        for old in cavity[:size]:
            for k in range(corners):
                new = links[old * corners + k]
                for j in range(corners if marks[new] != inside else 0):
                    if j == k:
                        continue
                    cell, ahead, kept = old, links[old * corners + j], cells[old * corners + k]
                    while marks[ahead] == inside:
                        row = ahead * corners
                        entered = cells[row + _slot_of(d, shift(address(links), row), cell)]
                        cell, ahead = ahead, links[row + _slot_of(d, shift(address(cells), row), kept)]
                        kept = entered
                    links[new * corners + j] = ahead
        for old in cavity[:size]:
            cells[old * corners], links[old * corners], free = _FREE, free, old
    return cells[: used * corners]


def insert_points(points: Floats, metric: Floats, unevenness: float) -> Ints:
    """Cells [t, d + 1] on distinct points [n, d] of size at most 1, with lengths along axes times metric [d].

    Each point gets a random weight of up to `unevenness` times its squared distance to the nearest other.
    Below 1, no point can be hidden by another.
    """

    count, dim = points.shape
    rng, tree = np.random.default_rng(0), KDTree(points * metric, balanced_tree=False, compact_nodes=False)
    # Random rounds, each larger than the last, keep cavities small; spatial order in each keeps walks short.
    order = tree.indices[np.argsort(-np.int8(rng.geometric(0.75, count)), kind="stable")]
    spacing = tree.query(tree.data[order], k=[2])[0][:, 0] if unevenness else 0.0
    weights = unevenness * spacing**2 * rng.random(count)
    jiggle = _JIGGLE * (tree.maxes - tree.mins) / metric * rng.uniform(-1, 1, points.shape)
    sites = np.column_stack([points[order], jiggle, weights])

    # Hull cell k is the first simplex with infinity in slot k, and slots 0 and 1 swapped to face outward.
    slots = np.arange(dim + 1)
    swap = np.r_[1, 0, slots[2:]]
    diagonal = np.eye(dim + 1, dtype=bool)
    cells = np.vstack([slots, np.where(diagonal, _INFINITY, slots)[:, swap]])
    links = np.vstack([slots + 1, np.where(diagonal, 0, slots + 1)[:, swap]])
    cells, links = (array.astype(np.int32).ravel() for array in (cells, links))
    cells = _insert_all(tuple(range(dim)), sites, metric**2, cells, links, max_cells(dim), stop_flag())
    cells = cells.reshape(-1, dim + 1)
    if not len(cells):
        raise ValueError(f"these points have no triangulation within the limit of {max_cells(dim):,} cells")
    return order[cells[reduce(np.minimum, cells.T) >= 0]]
