"""The basis on tensors: validation and batch shapes round the operators."""

import torch
from torch import Tensor

from ..kernels import ops
from ..kernels.locator.element import ElementTable
from ..kernels.ops.locate import pairs as located_pairs
from ..kernels.queries import Outside, check_shape
from ..meshing import Mesh
from .geometry import Search, search_on
from .shared import as_rows, check_device, check_tensor


def search_for(
    values: Tensor, mesh: Mesh, element: ElementTable | None, outside: Outside, nodes: Tensor | None = None
) -> Search:
    check_tensor(values, "values")
    return search_on(mesh, element, outside, values.device, nodes)


def _query_rows(search: Search, x: Tensor) -> Tensor:
    check_tensor(x, "x")
    check_shape(x.shape, search.dim)
    check_device(x, search.locator, "the mesh and its values")
    rows = as_rows(x, search.dim)
    return rows.float() if x.itemsize == 2 else rows


def pairs(search: Search, x: Tensor, table: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Index (-1 where there is no node) and weight [q, k] of queries [..., d], flattened.

    The weights suit the table, or without one have the dtype of x.
    """
    locator, element, _, rule, nodes = search
    index, weight = located_pairs(locator, _query_rows(search, x), rule, table, nodes, element)
    return index, weight.to(x.dtype) if table is None and x.itemsize == 2 else weight


def evaluate(search: Search, table: Tensor, x: Tensor) -> Tensor:
    """Rows of table [n, c] blended at queries [..., d]: [..., c]."""
    locator, element, _, rule, nodes = search
    out = ops.interpolate(locator, _query_rows(search, x), rule, table, nodes, element)
    return out if x.ndim == 2 else out.reshape(*x.shape[:-1], table.shape[1])


def compacted(index: Tensor) -> tuple[Tensor, Tensor]:
    """The nodes in use [m], and the index [q, k] into those."""
    used, compact = torch.unique(torch.cat([index.new_full((1,), -1), index.flatten()]), return_inverse=True)
    return used[1:], (compact[1:] - 1).int().view_as(index)
