"""What a locator is built from."""

from typing import NamedTuple

import numpy as np

from ..._inputs import Floats, Ints
from .factors import Shapes


class Cells(NamedTuple):
    """The arrays of a `Mesh`, with the records and shapes of factors.py."""

    points: Floats
    simplices: Ints
    neighbors: Ints
    bounds: Floats
    records: Floats
    shapes: Shapes

    def boundary(self) -> tuple[Ints, Ints]:
        """The cell [b] and the nodes [b, d] of each facet that has only one cell. Flat cells do not count.

        From 2-D on, the order of a facet's nodes makes it face outward.
        """
        corners = self.simplices.shape[1]
        owners, slots = np.divmod(np.flatnonzero(self.neighbors.ravel() < 0), corners)
        solid = ~self.shapes.flat[owners]
        owners, slots = owners[solid], slots[solid]
        kept = np.arange(corners - 1)
        facets = self.simplices[owners[:, None], kept + (kept >= slots[:, None])]
        inward = (slots % 2 == 1) != (self.shapes.determinant[owners] < 0)
        facets[inward, :2] = facets[inward, :2][:, ::-1]
        return owners, facets
