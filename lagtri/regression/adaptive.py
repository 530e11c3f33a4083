"""The fit for targets with local features: rounds of solving, retuning the stiffness and refining."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from .._inputs import Floats
from ..meshing import RefinedMesh, priority
from ..meshing.growth import grow, start_from
from .noise import noise_bound
from .penalised import Problem, Solution

_FREEDOM_PER_NODE = 0.35  # above this, the mesh and not the penalty limits the fit
# Of linear pieces to the fit's own curvature, at a node and in units of the noise. Above 2-D nodes are few.
_MISFIT = 0.03, 0.03, 1, 1, 1, 1
_SIGNIFICANT = 9  # the gain of a hat function, in units of the noise
_GROWTH = 2.0, 1.8, 1.5, 1.5, 1.5, 1.5  # of the nodes in a round, by dimension
_ROUNDS = 20
_LONGEST_OVER_MEAN = 1.0, 1.2, 1.3, 1.35, 1.4, 1.4  # edge, by dimension


def _surprise(solution: Solution) -> Floats:
    """How significant [n] the residuals are on each node's edges, where 1 is the threshold."""
    mesh = solution.problem.mesh
    peaks = np.zeros(mesh.n_nodes)
    np.maximum.at(peaks, mesh.edges.ravel(), solution.gains.repeat(2))
    return peaks / (solution.noise * _SIGNIFICANT)


def _log_sizes(solution: Solution, surprise: Floats) -> Floats:
    """The log of the longest edge that each node [n] should have."""
    problem, dim = solution.problem, solution.problem.mesh.dim
    geometry, (rows, homes) = problem.geometry, problem.stencils(2)
    curvature = homes.T @ ((rows @ solution.values) ** 2).mean(axis=1) / geometry.shares
    misfit = problem.mass * curvature * geometry.sizes**4 / (30 * solution.noise)
    shrink = np.maximum(
        np.log(problem.blurred(solution.freedoms).clip(1e-9) / _FREEDOM_PER_NODE) / dim,
        np.log(misfit.clip(1e-9) / _MISFIT[dim - 1]) / (4 + dim),
    ).clip(-1, np.log(4 if dim == 1 else 2))
    shrink = np.where(
        surprise > 1, np.maximum(shrink, np.log(2) * (1 + 0.1 * np.log(surprise.clip(1)))), shrink
    )
    return np.log(geometry.sizes * _LONGEST_OVER_MEAN[dim - 1]) - np.where(problem.mass > 1, shrink, -0.5)


def _refined(solution: Solution, surprise: Floats, n_nodes: int, exactly: bool) -> RefinedMesh:
    sizes = _log_sizes(solution, surprise) - 1000 * exactly
    start = start_from(*solution.problem.geometry[:2])
    return grow(start, n_nodes, partial(priority.refine_to_sizes, log_sizes=sizes))


def first_solution(problem: Problem, order: int, smoothing: float | None) -> Solution:
    strength = 1.0 if smoothing is None else max(smoothing, 1e-12)
    return Solution(problem, order, problem.even_stiffness(order) + np.log(strength))


def refine(solution: Solution, n_nodes: int, exactly: bool, smoothing: float | None) -> Iterator[Solution]:
    """Solutions on ever finer meshes, of at most or `exactly` so many nodes."""
    bound, before = noise_bound(solution.problem.samples), np.inf
    for turn in itertools.count():
        problem, surprise = solution.problem, _surprise(solution)
        count, busy = problem.mesh.n_nodes, (problem.mass > 0).sum()
        if count >= n_nodes or (turn >= _ROUNDS and not exactly):
            return
        budget = min(
            n_nodes, count + int((_GROWTH[problem.mesh.dim - 1] - 1) * (count if exactly else busy)) + 50
        )
        mesh = _refined(solution, surprise, budget, exactly)
        # Waves much shorter than the cells look like noise to every hat, but not to neighbouring rows.
        excess, gained, before = solution.noise - 1.1 * bound, before - solution.noise, solution.noise
        is_blind = excess > 0 and (gained < 0.05 * excess or mesh.n_nodes < (count + budget) / 2)
        mesh = _refined(solution, surprise, budget, True) if is_blind else mesh
        if mesh.n_nodes < count + (1 if exactly or is_blind else 0.05 * busy):
            return
        finer = Problem(mesh, problem.geometry.scales, problem.samples)
        if smoothing is None:
            stiffness = mesh.history.transfer(solution.retuned() - np.log(surprise.clip(1, 30)))
            limit = finer.even_stiffness(solution.order) - 2 if is_blind else np.inf
            solution = Solution(finer, solution.order, np.minimum(stiffness, limit))
        else:
            solution = first_solution(finer, solution.order, smoothing)
        yield solution


def polished(solution: Solution, steps: int) -> Solution:
    for _ in range(steps):
        solution = Solution(solution.problem, solution.order, solution.retuned())
    return solution


def with_order(solution: Solution, order: int) -> Solution:
    """The tuned solution of another order on the same mesh."""
    return polished(Solution(solution.problem, order, solution.stiffness_for(order)), 1 if order == 3 else 3)
