"""The coordinates in which a fit's cells are even."""

import math
from typing import NamedTuple

import numpy as np

from .._inputs import Floats
from ..meshing import Mesh, grid
from .axes import Axes


class Chart(NamedTuple):
    """Along each axis it is linear between ticks. No cell crosses a tick, so on each the map is affine."""

    ticks: list[Floats]
    positions: list[Floats]

    def __call__(self, x: Floats) -> Floats:
        """[m, d] -> [m, d]."""
        return np.column_stack(list(map(np.interp, x.T, self.ticks, self.positions, strict=True)))

    @property
    def scales(self) -> Floats:
        """The unit of length [d] where the ticks are closest."""
        return np.array([(np.diff(ticks) / np.diff(at)).min() for ticks, at in zip(*self, strict=True)])


def linear_chart(box: Floats, scales: Floats) -> Chart:
    """For a box [2, d] and a unit of length [d] on each axis."""
    return Chart(list(box.T), list(((box - box[0]) / scales).T))


def even_grid(box: Floats, scales: Floats, most: int, axes: Axes | None = None) -> tuple[Mesh, Chart]:
    """The finest even grid on a box [2, d] that has at most so many nodes. `axes` draws in its long tails."""
    ends = box - box[0] if axes is None else axes.drawn_in(box)
    segments, lengths = np.ones(len(scales), np.intp), (ends[1] - ends[0]) / scales
    while True:
        finer = segments + np.eye(len(segments), dtype=np.intp)[np.argmin(segments / lengths)]
        if math.prod(finer + 1) > most:
            break
        segments = finer
    chart = Chart([], [])
    for axis, count in enumerate(segments):
        ticks = np.linspace(box[0, axis], box[1, axis], count + 1)
        if axes is not None and axes.is_warped[axis]:
            ticks[1:-1] = axes.drawn_out(np.linspace(ends[0, axis], ends[1, axis], count + 1)[1:-1], axis)
        ticks, kept = np.unique(ticks.clip(*box[:, axis]), return_index=True)
        chart.ticks.append(ticks)
        chart.positions.append(kept * (lengths[axis] / count))
    return grid(*chart.ticks), chart
