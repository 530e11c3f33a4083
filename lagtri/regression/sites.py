"""From rows to sites. The rows at one place are one observation of the field there."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from .._inputs import MAX_DIM, Floats, Ints
from .._rows import number_rows
from ..meshing.duplicates import lexical_order
from ..meshing.extent import data_scales
from ..meshing.multiscale import roomy_box
from . import constants
from .partition import run_numbers


class Sites(NamedTuple):
    """The rows' weights have a median of 1."""

    x: Floats  # [m, d]
    y: Floats  # [m, c]: the weighted mean of the rows there
    weights: Floats  # [m]: their sum
    scatter: Floats  # [c]: the standard deviation of a row about its site's mean
    repeats: int  # the degrees of freedom of that
    places: int  # distinct ones. Each level of a designed experiment is several sites at one place


def in_units(x: Floats) -> Floats:
    """x [m, d], in units of the extent of its bulk."""
    box = np.array(roomy_box(x))
    return (x - box[0]) / data_scales(x, box)


def _are_levels(x: Floats) -> bool:
    """Whether places [m, d] fill a lattice, so that new rows will fall on them again."""
    levels = [np.unique(column) for column in x.T]
    are_regular = (
        len(each) <= constants.LEVELS
        or (
            np.ptp(each) <= 4 * len(each) * np.median(np.diff(each))
            and np.diff(each).min() > 0.1 * np.median(np.diff(each))
        )
        for each in levels
    )
    return np.log([len(each) for each in levels]).sum() <= np.log(3 * len(x)) and all(are_regular)


def _clumps(x: Floats) -> Ints:
    """A number [m] for each place, or for each clump if most lie in tight ones, as a GPS's drift gives."""
    size = constants.CLUMP_ROWS
    if not 4 * size <= len(x) <= constants.MOST_SITES or x.shape[1] > MAX_DIM:
        return np.arange(len(x))
    tree = KDTree(unit := in_units(x), balanced_tree=False)
    distances = tree.query(unit[:: len(x) // 200 + 1], size + 1)[0][:, 1:].clip(1e-300)
    ratios = distances[:, 1:] / distances[:, :-1]
    is_clumped = ratios.max(axis=1) > constants.CLUMP_GAP
    if is_clumped.mean() < (0.8 if x.shape[1] == 1 else 0.5):
        return np.arange(len(x))
    reach = 1.5 * np.median(distances[np.arange(len(ratios)), ratios.argmax(axis=1)][is_clumped])
    near = tree.query(unit, size, distance_upper_bound=reach)[1]
    row, slot = np.nonzero(near < len(x))
    return csgraph.connected_components(
        coo_array((np.ones(len(row)), (row, near[row, slot])), (len(x),) * 2)
    )[1]


def _bins(x: Floats) -> Ints:
    return run_numbers(in_units(x), constants.MOST_SITES.bit_length() - 1)


def places_of(x: Floats) -> tuple[Ints, bool]:
    """The number [m] of each row's place, and whether the places are levels."""
    number, first = number_rows(x)
    if len(first) < len(x) and _are_levels(x[first]):
        return number, True
    return _clumps(x[first])[number], False


def sites_of(x: Floats, y: Floats, weights: Floats, robust: bool) -> Sites:
    """In an order that does not depend on the rows'. Very many are averaged in small boxes."""
    number, are_levels = places_of(x)
    places, weights = int(number.max()) + 1, weights / weights.max()
    weights /= np.median(weights)
    if places > constants.MOST_SITES:
        places = int((number := _bins(x)).max()) + 1
    elif are_levels:
        # Levels have no scatter of their own: it is part of the field. Mere copies of rows show no noise.
        distinct = number_rows(np.column_stack([number, y]))[1]
        if len(distinct) - places > 0.3 * (np.bincount(number) > 1).sum():
            turns = pd.Series(number).groupby(number).cumcount().to_numpy() % max(
                constants.LEVEL_SITES // places, 1
            )
            number = np.unique(turns * places + number, return_inverse=True)[1]
    count, scatter = int(number.max()) + 1, np.zeros(y.shape[1])
    repeats = len(x) - count
    if repeats:
        some = np.empty(count, np.int64)
        some[number] = np.arange(len(x))
        totals, y = np.bincount(number, weights), _within_band(y, number) if robust else y

        def means(table: Floats) -> Floats:
            """As offsets from one row, so that equal numbers keep their value."""
            offsets = [np.bincount(number, weights * (column - column[some][number])) for column in table.T]
            return table[some] + np.column_stack(offsets) / totals[:, None]

        x, rows, y = means(x), y, means(y)
        unit = np.abs(rows).max(axis=0).clip(1e-300)
        scatter, weights = unit * np.sqrt(weights @ ((rows - y[number]) / unit) ** 2 / repeats), totals
    order = lexical_order(x if places == count else np.column_stack([x, y[:, 0]]))
    return Sites(x[order], y[order], weights[order], scatter, repeats, places)


def _within_band(y: Floats, number: Ints) -> Floats:
    """Rows [m, c], drawn in toward the median of their site."""
    medians = pd.DataFrame(y).groupby(number).transform("median").to_numpy()
    band = constants.OUTLIER_CUTOFFS[1] * typical_sizes(y - medians)
    return y.clip(medians - band, medians + band)


def typical_sizes(residuals: Floats) -> Floats:
    """Standard deviations [c] of [m, c], from the median of those that are not 0."""
    sizes = [np.median(column[column > 0]) if column.any() else 0.0 for column in np.abs(residuals).T]
    return 1.4826 * np.array(sizes)
