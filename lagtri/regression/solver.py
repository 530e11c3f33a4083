"""Factors of a fit's sparse, positive definite system."""

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded, lapack
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from .._inputs import Floats

# LAPACK's banded factors hold more entries than SuperLU's, but come several times faster. In two dimensions
# SuperLU catches up at about this many nodes, and in more it does not.
_BANDED_NODES_2D = 6000
_DRAW_WORK = 10**9  # entries of the factors times draws: about a second
_DRAWS_AT_ONCE = 64


class _Banded:
    def __init__(self, system: csr_array) -> None:
        self.order = reverse_cuthill_mckee(system, symmetric_mode=True)
        self.rank = np.argsort(self.order)
        columns = self.rank.repeat(np.diff(system.indptr))
        below = self.rank[system.indices] - columns
        band = np.zeros((len(self.rank), below.max() + 1))
        band[columns[below >= 0], below[below >= 0]] = system.data[below >= 0]
        self.factor = cholesky_banded(band.T, overwrite_ab=True, lower=True, check_finite=False)
        self.entries = band.size

    def solve(self, sides: Floats) -> Floats:
        return cho_solve_banded((self.factor, True), sides[self.order], check_finite=False)[self.rank]

    def draw(self, noise: Floats) -> Floats:
        return lapack.dtbtrs(self.factor, noise, uplo="L", trans="T")[0][self.rank]


class _Supernodal:
    def __init__(self, system: csr_array) -> None:
        options = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
        self.factors = splu(system.tocsc(), **options)
        self.solve, self.entries = self.factors.solve, self.factors.nnz

    def draw(self, noise: Floats) -> Floats:
        pivots = np.sqrt(np.abs(self.factors.U.diagonal()))
        return self.solve((self.factors.L @ (pivots[:, None] * noise))[self.factors.perm_r])


def factorise(system: csr_array, dim: int) -> _Banded | _Supernodal:
    """For a mesh of that dimension. `solve` takes right-hand sides [n, c]."""
    return _Supernodal(system) if dim == 2 and system.shape[0] > _BANDED_NODES_2D else _Banded(system)


def spread(system: csr_array, dim: int) -> Floats:
    """The square roots [n] of the inverse's diagonal, to 6% or better, from seeded draws."""
    factors, rng, count = factorise(system, dim), np.random.default_rng(0), system.shape[0]
    batches = int(np.clip(_DRAW_WORK // (factors.entries * _DRAWS_AT_ONCE), 2, 64))
    draws = (factors.draw(rng.normal(size=(count, _DRAWS_AT_ONCE))) for _ in range(batches))
    return np.sqrt(sum((batch**2).mean(axis=1) for batch in draws) / batches)
