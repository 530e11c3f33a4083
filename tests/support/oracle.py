"""Slow, plain float64 references that share no code with lagtri."""

import itertools
import math

import numpy as np
import torch


def equation_5(points, simplices, x, tolerance=1e-11):
    """The paper's dense basis [q, n], with its S, U and M. The tolerance lets rounding onto a facet count."""
    n_cells, corners = simplices.shape
    s = np.linalg.inv(np.concatenate([points[simplices], np.ones((n_cells, corners, 1))], axis=2))
    u = np.einsum("jtk,qt->qjk", s[:, :-1], x) + s[:, -1]
    m = np.arange(len(points))[:, None, None] == simplices
    inside = np.broadcast_to(u.min(axis=2, keepdims=True) >= -tolerance, u.shape)
    m = m.reshape(len(points), -1).T.astype(np.float64)
    return (inside * u).reshape(len(x), -1) @ m / np.maximum(inside.reshape(len(x), -1) @ m, 1)


def closest_points(points, simplices, x):
    """The closest point of the mesh [q, d], by projecting on every face of every cell."""
    best, result = np.full(len(x), np.inf), np.empty_like(x)
    for size in range(1, simplices.shape[1] + 1):
        subsets = list(itertools.combinations(range(simplices.shape[1]), size))
        corners = points[np.unique(np.sort(simplices)[:, subsets].reshape(-1, size), axis=0)]
        edges = corners[:, 1:] - corners[:, :1]
        along = np.einsum("qfd,fdk->qfk", x[:, None] - corners[:, 0], np.linalg.pinv(edges))
        feet = corners[:, 0] + np.einsum("qfk,fkd->qfd", along, edges)
        on_face = (along >= 0).all(axis=2) & (along.sum(axis=2) <= 1)
        distance = np.where(on_face, ((feet - x[:, None]) ** 2).sum(axis=2), np.inf)
        closer = distance.min(axis=1) < best
        result[closer] = feet[np.arange(len(x)), distance.argmin(axis=1)][closer]
        best = np.minimum(best, distance.min(axis=1))
    return result


def facet_counts(simplices):
    """Each facet [f, d] once, and the number of cells on it."""
    subsets = list(itertools.combinations(range(simplices.shape[1]), simplices.shape[1] - 1))
    facets = np.sort(simplices)[:, subsets].reshape(-1, simplices.shape[1] - 1)
    return np.unique(facets, axis=0, return_counts=True)


def boundary_measure(points, simplices):
    """Total length or area of the facets with one cell. A crack or a hanging node adds to it."""
    facets, counts = facet_counts(simplices)
    assert counts.max() <= 2
    edges = points[facets[counts == 1, 1:]] - points[facets[counts == 1, :1]]
    return np.linalg.svd(edges, compute_uv=False).prod(axis=1).sum() / math.factorial(edges.shape[1])


def equation_6(x, knots, outside="nearest"):
    """The hats [..., F, n] in plain torch, with a ghost knot beyond each end."""
    is_outside = (x < knots[:, 0]) | (x > knots[:, -1])
    at = x.clamp(knots[:, 0], knots[:, -1])[..., None]
    padded = torch.cat([2 * knots[:, :1] - knots[:, 1:2], knots, 2 * knots[:, -1:] - knots[:, -2:-1]], dim=1)
    before, after = padded[:, :-2], padded[:, 2:]
    rising, falling = (at - before).relu() / (knots - before), (after - at).relu() / (after - knots)
    hats = torch.minimum(rising, falling)
    return (
        hats
        if outside == "nearest"
        else hats.masked_fill(is_outside[..., None], {"zero": 0}.get(outside, np.nan))
    )


def polynomial_field(basis, values, x, cells=None):
    """Tensors [n, c] at [q, d]: the polynomial through the values of each query's cell, in monomials."""
    corners = basis.mesh.points[basis.mesh.simplices]
    inverses = np.linalg.inv(corners[:, 1:] - corners[:, :1])
    if cells is None:
        local = np.einsum("qtd,tdk->qtk", x.numpy(force=True)[:, None] - corners[:, 0], inverses)
        cells = np.minimum(local.min(axis=2), 1 - local.sum(axis=2)).argmax(axis=1)
    origins, inverses, nodes = (
        x.new_tensor(a[cells]) for a in (corners[:, :1], inverses, basis.points[basis.cells])
    )
    powers = list(itertools.combinations_with_replacement(range(basis.dim + 1), basis.degree))

    def monomials(points):
        local = torch.cat([torch.ones_like(points[..., :1]), (points - origins) @ inverses], dim=2)
        return torch.stack([math.prod(local[..., j] for j in each) for each in powers], dim=2)

    return (monomials(x[:, None]) @ torch.linalg.inv(monomials(nodes)) @ values[basis.cells[cells]])[:, 0]
