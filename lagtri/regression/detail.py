"""The detail: a Gaussian Markov field on an adaptive mesh, whose strength varies from place to place.

Its precision is a sum of the penalties of orders 0 to 3, each with a weight, times a factor at each node.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._inputs import Floats, Ints
from .._jit import kernel
from ..elements import Basis
from ..meshing import Mesh
from . import constants
from .chart import Chart
from .cholesky import Dissection, Squares
from .penalty import ORDERS, penalties
from .texture import as_matrix

_SWEEPS = 30


class Prior(NamedTuple):
    """Logarithms of precisions, relative to the noise's."""

    orders: Floats  # [ORDERS]; -inf leaves one out
    local: Floats  # [n], at the mesh's own nodes
    anchor: float = 0.0  # no logarithm: a pull to 0 on the nodes that no site is near


class Space:
    """A basis, with all that a fit on it needs of its geometry and of the sites' places."""

    def __init__(self, mesh: Mesh, degree: int, chart: Chart, x: Floats, highest: int) -> None:
        """Penalties go up to the `highest` order."""
        self.mesh, self.basis, self.chart, self.highest = mesh, Basis(mesh, degree), chart, highest
        points = chart(mesh.points)
        self.penalties = penalties(self.basis, points, highest)
        self.dissection = Dissection(self.basis, points[mesh.simplices.T].sum(axis=0))
        self.cells, weights = mesh.locate(x)
        nodes, values = self.basis.cells[self.cells].astype(np.int64), self.basis.element.values(weights)
        self.rows = Squares(nodes, values[:, None], self.cells[:, None])
        self.design = as_matrix(values, nodes, self.basis.n_nodes)

    def at_nodes(self, amounts: Floats) -> Floats:
        """Amounts [t] of the cells, shared among their corners [n]."""
        corners = self.mesh.dim + 1
        return np.bincount(self.mesh.simplices.ravel(), amounts.repeat(corners), self.mesh.n_nodes) / corners

    def weighted(self, prior: Prior) -> list[tuple[Squares, Floats]]:
        """The prior's precision."""
        by_cell, weights = prior.local[self.mesh.simplices].mean(axis=1), np.exp(prior.orders)
        return [
            (squares, np.outer(np.exp(by_cell[squares.cells].mean(axis=1)), weights[orders]))
            for squares, orders in self.penalties
        ]

    def anchors(self, weight: float) -> list[tuple[Squares, Floats]]:
        if not weight:
            return []
        is_empty = np.bincount(self.rows.nodes.ravel(), minlength=self.basis.n_nodes) == 0
        cell, slot = np.nonzero(is_empty[self.basis.cells])
        nodes = self.basis.cells[cell, slot, None].astype(np.int64)
        return [(Squares(nodes, np.ones((len(cell), 1, 1)), cell[:, None]), np.full(nodes.shape, weight))]

    def _by_cell(self, amounts: list[Floats]) -> Floats:
        """Sums [t, ORDERS] of an amount [b, r] for each row of the penalties."""
        total = np.zeros((ORDERS, self.mesh.n_cells))
        for (squares, orders), amount in zip(self.penalties, amounts, strict=True):
            by_order = (orders == np.arange(ORDERS)[:, None]) / squares.cells.shape[1] @ amount.T
            for order in np.unique(orders):
                total[order] += sum(
                    np.bincount(cells, by_order[order], self.mesh.n_cells) for cells in squares.cells.T
                )
        return total.T

    def energies(self, precision: list[tuple[Squares, Floats]], values: Floats) -> Floats:
        """The parts [t, ORDERS] of the quadratic form of values [n, c], as means over the columns."""
        return self._by_cell([squares.of(values) * weights for squares, weights in precision])

    def forces(self, precision: list[tuple[Squares, Floats]], values: Floats) -> Floats:
        """Each order's part of the precision times values [n]: [n, ORDERS]."""
        total = np.zeros((self.basis.n_nodes, ORDERS))
        for (squares, weights), (_, orders) in zip(precision, self.penalties, strict=True):
            _add_forces(squares.nodes, squares.rows, weights, orders, np.ascontiguousarray(values), total)
        return total

    def stiffness(self, prior: Prior, weights: Floats) -> Floats:
        """At each node [n], the log of the prior's term over that of sites of those weights [m]."""
        terms = [
            np.einsum("brw,brw->br", squares.rows, squares.rows) * each
            for squares, each in self.weighted(prior)
        ]
        data = self.at_nodes(np.bincount(self.cells, weights, self.mesh.n_cells))
        return np.log(self.at_nodes(self._by_cell(terms).sum(axis=1)) / (data + weights.mean()))

    def balance(self, order: int, weights: Floats) -> float:
        """The log weight at which a penalty is as large as the sites' term, in the cell of a typical one."""
        stiffness = self.stiffness(self.unit_prior(order), weights)
        return -float(np.median(stiffness[self.mesh.simplices[self.cells, 0]]))

    def unit_prior(self, order: int) -> Prior:
        """One order's penalty alone, with a weight of 1 everywhere."""
        return Prior(np.where(np.arange(ORDERS) == order, 0, -np.inf), np.zeros(self.mesh.n_nodes))

    def even_prior(self, order: int, weight: float) -> Floats:
        """The `local` [n] at which a penalty is as large as the mean term of data of that total weight."""
        norms = [np.einsum("brw,brw->br", squares.rows, squares.rows) for squares, _ in self.penalties]
        own = self.at_nodes(self._by_cell(norms)[:, order])
        return np.log(
            weight / self.mesh.n_nodes / own.clip(own[own > 0].min(initial=np.inf) if own.any() else 1)
        )

    @cached_property
    def _links(self) -> tuple[Ints, Ints]:
        ends = self.mesh.edges.T.ravel()
        links = csr_array(
            (np.ones(len(ends)), (ends, np.roll(ends, len(ends) // 2))), (self.mesh.n_nodes,) * 2
        )
        return links.indptr.astype(np.int64), links.indices.astype(np.int64)

    def adapted(self, local: Floats, observed: Floats, expected: Floats) -> Floats:
        """A better `local`, from each cell's energy [t] and the one that the prior expects.

        The marginal likelihood is highest where the two are equal. A cost on each edge's step, which grows
        like its square and then like its size, shares that evidence among neighbours.
        """
        observed, expected = self.at_nodes(observed), self.at_nodes(expected)
        result = local.copy()
        _relax(
            *self._links,
            observed * (expected.sum() / max(observed.sum(), 1e-300)),
            expected,
            local,
            constants.LOCAL_COST[self.mesh.dim - 1],
            constants.LOCAL_HASTE,
            result,
        )
        return result

    def local_cost(self, local: Floats, expected: Floats) -> float:
        """Minus twice the log of the probability of `local`, with Laplace's term for integrating over it."""
        cost, steps = constants.LOCAL_COST[self.mesh.dim - 1], np.diff(local[self.mesh.edges])
        curvatures = 2 * cost * np.diff(self._links[0])
        return float(
            2 * cost * (np.hypot(1, steps) - 1).sum() + np.log1p(self.at_nodes(expected) / curvatures).sum()
        )


@kernel
def _add_forces(
    nodes: Ints, rows: Floats, weights: Floats, orders: Ints, values: Floats, total: Floats
) -> None:
    blocks, count, width = rows.shape
    for block in range(blocks):
        for r in range(count):
            form = 0.0
            for a in range(width):
                form += rows[block, r, a] * values[nodes[block, a]]
            for a in range(width):
                total[nodes[block, a], orders[r]] += weights[block, r] * form * rows[block, r, a]


@kernel
def _relax(
    starts: Ints,
    links: Ints,
    observed: Floats,
    expected: Floats,
    before: Floats,
    cost: float,
    haste: float,
    local: Floats,
) -> None:
    """Gauss-Seidel sweeps. An energy is taken to follow the precision to the power of 1 / `haste`."""
    for _ in range(_SWEEPS):
        for node in range(len(local)):
            energy = observed[node] * np.exp((local[node] - before[node]) / haste)
            slope, curvature = energy - expected[node], max(energy, expected[node]) / haste + 1e-9
            for link in range(starts[node], starts[node + 1]):
                step = local[node] - local[links[link]]
                stiffness = 2 * cost / np.sqrt(1 + step * step)
                slope, curvature = slope + stiffness * step, curvature + stiffness
            local[node] = min(max(local[node] - 1.3 * slope / curvature, before[node] - 6), before[node] + 4)
