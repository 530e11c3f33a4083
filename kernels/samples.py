"""The seeded nodes and queries that the benchmarks share."""

import numpy as np

_HOLES, _RADIUS = 0.2 + 0.3 * np.indices((3, 3)).reshape(2, -1).T, 0.085


def in_holes(points: np.ndarray, scale: float = 1.0) -> np.ndarray:
    return np.linalg.norm(points[:, None] - _HOLES, axis=2).min(axis=1) < scale * _RADIUS


def sample(kind: str, dim: int, n_nodes: int, n_queries: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and queries, drawn alike.

    "uniform" and "clustered" nodes include the box's corners. "scattered" ones do not, so some queries fall
    outside their hull, as a fifth of those do round the "disc" and in the nine "holes".
    """
    rng = np.random.default_rng(0)
    nodes, queries = rng.random((n_nodes, dim)), rng.random((n_queries, dim))
    if kind == "clustered":  # eight blobs, from 0.3 to 0.003 wide
        centres, widths = rng.uniform(0.2, 0.8, (8, dim)), np.geomspace(0.3, 0.003, 8)[:, None]
        for points in (nodes, queries):
            blob = rng.integers(8, size=len(points))
            points[:] = centres[blob] + widths[blob] * (points - rng.random(points.shape)) / 2
    if kind == "disc":
        turn = np.exp(2j * np.pi * nodes[:, 1]) * np.sqrt(nodes[:, 0]) / 2
        return 0.5 + np.column_stack([turn.real, turn.imag]), queries
    if kind == "holes":
        turn = np.exp(2j * np.pi * np.arange(side := round(n_nodes**0.5 / 2) + 3) / side)
        rims = (_HOLES[:, None] + _RADIUS * np.column_stack([turn.real, turn.imag])).reshape(-1, 2)
        nodes = np.vstack([nodes[~in_holes(nodes, 1.05)], rims])
    if kind != "scattered":
        nodes[: 2**dim] = (np.arange(2**dim)[:, None] >> np.arange(dim)) & 1
    return nodes, queries
