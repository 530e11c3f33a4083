"""The regressors that lagtri is compared with. Each is tuned on the training rows alone."""

import functools
import itertools

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.interpolate import BSpline
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor

SEGMENTS = {1: (10, 20, 40, 80, 160, 320), 2: (8, 14, 24, 40), 3: (3, 5, 7, 9), 4: (1, 2, 3, 4)}


def boosting() -> HistGradientBoostingRegressor:
    return HistGradientBoostingRegressor(random_state=0)


def extra_trees() -> ExtraTreesRegressor:
    return ExtraTreesRegressor(random_state=0)


def tuned_extra_trees() -> GridSearchCV:
    return GridSearchCV(
        ExtraTreesRegressor(random_state=0, n_jobs=-1), {"min_samples_leaf": [1, 2, 3, 5, 10]}, cv=shuffled()
    )


def neighbours() -> GridSearchCV:
    grid = {"n_neighbors": [2, 3, 5, 8, 12, 20, 32, 50, 80, 128], "weights": ["uniform", "distance"]}
    return GridSearchCV(KNeighborsRegressor(), grid, cv=shuffled())


def shuffled() -> KFold:
    return KFold(5, shuffle=True, random_state=0)


class PSpline:
    """Eilers and Marx's cubic P-spline, as a tensor product.

    Generalised cross-validation chooses the knots, the penalty's order (2 or 3) and its weight.
    """

    def fit(self, x: np.ndarray, y: np.ndarray) -> PSpline:
        self.low, self.width, best = x.min(axis=0), np.ptp(x, axis=0), np.inf
        for segments, order in itertools.product(SEGMENTS[x.shape[1]], (2, 3)):
            basis = self.basis(x, segments)
            gram, penalty = (basis.T @ basis).toarray(), self.penalty(x.shape[1], segments + 3, order)
            penalty *= np.trace(gram) / np.trace(penalty)
            shares, vectors = scipy.linalg.eigh(gram, gram + penalty + 1e-9 * np.eye(len(gram)))
            moments = vectors.T @ (basis.T @ y)
            for weight in np.geomspace(1e-6, 1e7, 79):
                gains = 1 / (shares + weight * (1 - shares))
                error = y @ y - moments**2 @ (2 * gains - shares * gains**2)
                if (score := error / (len(y) - shares @ gains) ** 2) < best:
                    best, self.segments, self.values = score, segments, vectors @ (gains * moments)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.basis(x, self.segments) @ self.values

    def basis(self, x: np.ndarray, segments: int) -> scipy.sparse.csr_array:
        index, values = np.zeros((len(x), 1), int), np.ones((len(x), 1))
        for axis in ((x - self.low) / self.width).clip(0, 1).T:
            matrix = BSpline.design_matrix(axis * segments, np.arange(-3.0, segments + 4), 3)
            index = (index[:, :, None] * (segments + 3) + matrix.indices.reshape(-1, 1, 4)).reshape(
                len(x), -1
            )
            values = (values[:, :, None] * matrix.data.reshape(-1, 1, 4)).reshape(len(x), -1)
        starts, shape = np.arange(len(x) + 1) * index.shape[1], (len(x), (segments + 3) ** x.shape[1])
        return scipy.sparse.csr_array((values.ravel(), index.ravel(), starts), shape)

    @staticmethod
    def penalty(dim: int, size: int, order: int) -> np.ndarray:
        differences = np.diff(np.eye(size), order, axis=0)
        factors = [
            [differences.T @ differences if j == axis else np.eye(size) for j in range(dim)]
            for axis in range(dim)
        ]
        return sum(functools.reduce(np.kron, row) for row in factors)
