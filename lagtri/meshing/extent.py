"""How far points reach: their box, their units of length, and the dimensions that they span."""

from typing import Any

import numpy as np

from .._inputs import EPS, Floats, as_array


def bounding_box(points: Floats) -> tuple[Floats, Floats]:
    """Lowest and highest corner [d] of points [n, d]."""
    columns = points.T  # reducing column by column is many times faster than axis=0 on narrow arrays
    return np.array([c.min() for c in columns]), np.array([c.max() for c in columns])


def axis_scales(box: Floats, rescale: bool | None = None) -> Floats:
    """The unit of length [d] on each axis of a box [2, d]: its range if `rescale`, else one for all.

    None rescales if the ranges differ so much that the axes cannot share a unit.
    """
    width = box[1] - box[0]
    if rescale is None:
        rescale = width.max() > 1e4 * width.min()
    return width if rescale else np.full_like(width, width.max())


def data_scales(points: Floats, box: Floats) -> Floats:
    """The unit of length [d] for points [m, d] in a box [2, d]: its sides, unless outliers stretch them."""
    sample = points[:: len(points) // 10_000 + 1]
    bulk = np.diff(np.quantile(sample, [0.02, 0.98], axis=0, method="nearest"), axis=0)[0]
    width = box[1] - box[0]
    return np.where((width > 3 * bulk) & (bulk > 1e-9 * width), 1.5 * bulk, width)


def precision_of(data: Any) -> float:
    """The relative rounding of the numbers as they were given."""
    dtype = as_array(data).dtype if hasattr(data, "dtype") else None
    return float(np.finfo(dtype).eps) if dtype == np.float32 else EPS


def check_span(points: Floats, precision: float) -> None:
    """Refuse points [n, d] that lie in a line, plane, ... but for their rounding."""
    count, dim = points.shape
    if count <= dim:
        raise ValueError(f"too few nodes: a {dim}-D mesh needs at least {dim + 1}, but has {count}")
    magnitude = np.abs(bounding_box(points)).max(axis=0).clip(np.finfo(np.float64).tiny)
    offsets = (points - points[0]).T / magnitude[:, None]
    # Take away the direction of the farthest point until only rounding is left.
    for rank in range(dim):
        lengths = np.einsum("jn,jn->n", offsets, offsets)
        farthest = offsets[:, lengths.argmax()]
        if lengths.max() <= dim * (2 * precision + 8 * EPS) ** 2:
            raise ValueError(
                f"the points span {rank} of {dim} dimensions (to rounding), so no cell has any volume"
            )
        offsets = offsets - np.outer(farthest, np.einsum("j,jn->n", farthest / lengths.max(), offsets))
