"""The seeded nodes and queries that the benchmarks share."""

import numpy as np


def sample(kind: str, dim: int, n_nodes: int, n_queries: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and queries, drawn alike.

    "uniform" and "clustered" nodes include the box's corners. "scattered" ones do not, so some queries fall
    outside their hull, as a fifth of those do round the "disc".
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
    if kind != "scattered":
        nodes[: 2**dim] = (np.arange(2**dim)[:, None] >> np.arange(dim)) & 1
    return nodes, queries
