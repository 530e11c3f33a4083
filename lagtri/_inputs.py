"""Limits on size, and the checks that turn what users pass into clean arrays."""

import operator
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]

MAX_DIM = 6
MAX_CORNERS = MAX_DIM + 1
MAX_COORDINATE = 1e100  # squares of distances must not overflow
EPS = float(np.finfo(np.float64).eps)


def max_cells(dim: int) -> int:
    """The most cells in a mesh: their records in the locator then take 4 GiB."""
    return 2**29 // (dim + 1) ** 2


def check_cell_count(count: int, dim: int) -> None:
    if count > max_cells(dim):
        raise ValueError(f"too many cells: {count:,}, and the limit in {dim}-D is {max_cells(dim):,}")


def is_tensor(data: Any) -> bool:
    return "torch" in sys.modules and isinstance(data, sys.modules["torch"].Tensor)


def check_fixed(nodes: Any, name: str) -> None:
    """A mesh holds plain numbers, so no gradient would come back to the tensor that they are from."""
    if is_tensor(nodes) and nodes.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise ValueError(
            f"{name} requires a gradient, but a mesh's nodes are fixed. Pass it detached, or train the nodes "
            "with LagLinear(mesh, ..., learn_nodes=True), or use griddata"
        )


def as_array(data: Any) -> NDArray[Any]:
    """A NumPy array of an array-like, or of a tensor on any device. Masked entries become NaN."""
    if is_tensor(data):
        return (data.float() if data.is_floating_point() and data.itemsize < 4 else data).numpy(force=True)
    if np.ma.is_masked(data):
        return data.astype(np.result_type(data, np.float64)).filled(np.nan)
    return np.asarray(data)


def as_floats(data: Any, name: str) -> Floats:
    """Real numbers as C-contiguous float64."""
    array = as_array(data)
    if array.dtype == object and hasattr(data, "isna"):  # pandas' own missing value is no float
        array = np.where(data.isna(), np.nan, array)
    if array.dtype.kind not in "biufO":
        raise TypeError(f"{name} must hold real numbers, but its dtype is {array.dtype}")
    try:
        return np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None


def as_float_array(data: Any, name: str) -> NDArray[np.floating]:
    """`as_floats`, but aligned arrays of float32 or float64 stay as they are."""
    array = as_array(data)
    if array.dtype in (np.float32, np.float64) and array.flags.aligned:
        return array
    return np.require(as_floats(array, name), requirements="A")


def as_points(data: Any, name: str, item: str = "row") -> Floats:
    """Finite points [n, d] in a supported dimension; [n] means d = 1."""
    points = as_floats(data, name)
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim != 2 or points.size == 0:
        raise ValueError(f"{name} must have shape [n, d] and not be empty, but its shape is {points.shape}")
    if points.shape[1] > MAX_DIM:
        raise ValueError(
            f"{name} has {points.shape[1]} dimensions (shape {points.shape}, one point per row), "
            f"but a mesh has at most {MAX_DIM}"
        )
    if not max(points.max(), -points.min()) <= MAX_COORDINATE:
        row = np.flatnonzero(~(np.abs(points) <= MAX_COORDINATE).all(axis=1))[0]
        fault = f"beyond {MAX_COORDINATE:g}" if np.isfinite(points[row]).all() else "that is non-finite"
        raise ValueError(f"{name} has a coordinate {fault} in {item} {row}: {points[row].tolist()}")
    return points


def as_points_in(dim: int, x: Any) -> Floats:
    """Finite points [m, d] for a mesh of that dimension."""
    points = as_points(x, "x")
    if points.shape[1] != dim:
        raise ValueError(f"x must have shape [m, {dim}] for this mesh, but has {points.shape}")
    return points


def as_weights(data: Any, count: int, name: str) -> Floats:
    """One finite, non-negative weight per point [count]; None means ones."""
    if data is None:
        return np.ones(count)
    weights = as_floats(data, name)
    if weights.shape != (count,):
        raise ValueError(f"{name} must have shape ({count},), one per point, but has {weights.shape}")
    bad = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if bad.size:
        raise ValueError(f"{name} must be finite and non-negative, but row {bad[0]} is {weights[bad[0]]}")
    if not weights.any():
        raise ValueError(f"{name} must not be all zero: some point needs a positive weight")
    return weights


def as_count(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def as_size(value: Any, name: str, least: int, most: int) -> int:
    size = as_count(value, name)
    if not least <= size <= most:
        bound = f"at least {least}" if size < least else f"at most {most:,}"
        raise ValueError(f"{name} must be {bound}, not {size:,}")
    return size


def as_subset(given: Any, count: int, item: str) -> Ints:
    """The numbers [m] of some of `count` items, from their numbers or from a mask."""
    array = as_array(given)
    if array.dtype == bool:
        if array.shape != (count,):
            raise ValueError(f"a mask of {item}s must have shape ({count},), but has {array.shape}")
        return np.flatnonzero(array)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{item}s must be {item} numbers or a mask, but its dtype is {array.dtype}")
    for number in array[(array < 0) | (array >= count)][:1]:
        raise ValueError(f"there is no {item} {number}: {item}s are 0 to {count - 1}")
    return array.ravel().astype(np.int64)


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
