"""The regressors that lagtri is compared with. Each is tuned on the training rows alone."""

import functools
import itertools

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse
from scipy.interpolate import BSpline, RBFInterpolator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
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


class GaussianProcess:
    """An exact process on standardised data: a constant times an anisotropic kernel, plus white noise.

    The marginal likelihood of at most 1,000 rows chooses the kernel, its lengths and the noise, from three
    starts for each kernel. The process is then conditioned on at most 6,000 rows. Both samples are random.
    """

    KERNELS = ("RBF", "Matern 5/2", "Matern 3/2", "Matern 1/2")
    TUNING_ROWS, MOST_ROWS = 1000, 6000

    def fit(self, x: np.ndarray, y: np.ndarray) -> GaussianProcess:
        self.centre, self.scale = x.mean(axis=0), deviation(x)
        self.level, self.spread = y.mean(), deviation(y)
        rows = np.random.default_rng(0).permutation(len(x))[: self.MOST_ROWS]
        x, y = (x[rows] - self.centre) / self.scale, (y[rows] - self.level) / self.spread
        self.tune(x[: self.TUNING_ROWS], y[: self.TUNING_ROWS])
        self.points = x / self.lengths
        matrix = self.correlation(self.kernel, cdist(self.points, self.points))[0]
        matrix[np.diag_indices(len(x))] += self.noise
        self.factor = scipy.linalg.cholesky(matrix.T, lower=True, overwrite_a=True)
        self.weights = scipy.linalg.cho_solve((self.factor, True), y)
        self.variance = y @ self.weights / len(y)
        return self

    def predict(self, x: np.ndarray, return_std: bool = False) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Return the mean and, if asked, the standard deviation of a new observation."""
        means, deviations = [], []
        for chunk in np.array_split((x - self.centre) / self.scale / self.lengths, len(x) // 1000 + 1):
            cross = self.correlation(self.kernel, cdist(chunk, self.points))[0]
            means.append(self.level + self.spread * (cross @ self.weights))
            if return_std:
                explained = (scipy.linalg.solve_triangular(self.factor, cross.T, lower=True) ** 2).sum(axis=0)
                deviations.append(
                    self.spread * np.sqrt(self.variance * ((1 - explained).clip(0) + self.noise))
                )
        return (np.concatenate(means), np.concatenate(deviations)) if return_std else np.concatenate(means)

    def tune(self, x: np.ndarray, y: np.ndarray) -> None:
        places, dim, best = np.unique(x, axis=0), x.shape[1], np.inf
        spacing = min(np.median(KDTree(places).query(places, 2)[0][:, 1]), 0.25)
        # From a smooth start a fast cycle looks like noise, so one start is as short as the rows' spacing.
        starts = [
            np.log([length] * dim + [noise]) for length, noise in ((3, 0.01), (1, 0.3), (2 * spacing, 0.1))
        ]
        bounds = np.log([(1e-4, 1e4)] * dim + [(1e-10, 1e4)])
        for kernel, start in itertools.product(self.KERNELS, starts):
            result = scipy.optimize.minimize(
                self.loss, start, (kernel, x, y), "L-BFGS-B", jac=True, bounds=bounds, options={"ftol": 1e-7}
            )
            if result.fun < best:
                best, self.kernel = result.fun, kernel
                self.lengths, self.noise = np.exp(result.x[:-1]), np.exp(result.x[-1])

    @classmethod
    def loss(cls, logs: np.ndarray, kernel: str, x: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the negative log likelihood per row, less a constant, and its gradient.

        `logs` holds the logarithms of the lengths and of the noise's variance over the kernel's constant.
        The constant takes its best value, which has a closed form.
        """
        points, noise = x / np.exp(logs[:-1]), np.exp(logs[-1])
        matrix, slope = cls.correlation(kernel, cdist(points, points))
        factor = scipy.linalg.cholesky((matrix + noise * np.eye(len(y))).T, lower=True, overwrite_a=True)
        weights = scipy.linalg.cho_solve((factor, True), y)
        variance = max(y @ weights / len(y), 1e-300)
        loss = np.log(variance) / 2 + np.log(factor.diagonal()).mean()
        # LAPACK fills one triangle of the inverse, which counts twice in the sums over pairs.
        inverse = scipy.linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T
        pulls = (2 * inverse - np.outer(weights / variance, weights)) * slope
        gradient = [np.vdot(pulls, np.subtract.outer(axis, axis) ** 2) for axis in points.T]
        gradient.append(noise * (np.trace(inverse) - weights @ weights / variance))
        return loss, np.array(gradient) / (2 * len(y))

    @staticmethod
    def correlation(kernel: str, distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the correlation, and minus its derivative over the distance."""
        # The exponents are capped because subnormal numbers slow the factorisation many times over.
        if kernel == "RBF":
            decay = np.exp(-np.minimum(distance**2 / 2, 50))
            return decay, decay
        order = {"Matern 5/2": 5, "Matern 3/2": 3, "Matern 1/2": 1}[kernel]
        scaled = np.minimum(order**0.5 * distance, 50)
        decay = np.exp(-scaled)
        if order == 5:
            return (1 + scaled + scaled**2 / 3) * decay, 5 / 3 * (1 + scaled) * decay
        if order == 3:
            return (1 + scaled) * decay, 3 * decay
        return decay, decay / np.maximum(scaled, 1e-12)


class LocalThinPlate:
    """SciPy's thin-plate spline through the 50 nearest places, with the rows at one place averaged.

    The smoothing is the best on held-out training rows: a fifth at a time, until 2,000 or all have been used.
    The inputs share one scale, as a map's do.
    """

    NEIGHBOURS, HELD_OUT_ROWS = 50, 2000
    SMOOTHINGS = (1e-4, 1e-2, 0.1, 0.3, 1, 3, 10, 30, 100, 1e3, 1e4, 1e6)

    def fit(self, x: np.ndarray, y: np.ndarray) -> LocalThinPlate:
        places = np.unique(x, axis=0)
        # The unit of length is the usual spacing, so that one list of smoothings suits every survey.
        self.centre, self.scale = x.mean(axis=0), np.median(KDTree(places).query(places, 2)[0][:, 1])
        x = (x - self.centre) / self.scale
        errors, left = np.zeros(len(self.SMOOTHINGS)), self.HELD_OUT_ROWS
        for fold in np.array_split(np.random.default_rng(0).permutation(len(x)), 5):
            if len(held := fold[:left]) == 0:
                break
            rest = self.averaged(np.delete(x, held, axis=0), np.delete(y, held))
            for index, smoothing in enumerate(self.SMOOTHINGS):
                errors[index] += np.sum((self.evaluate(*rest, smoothing, x[held]) - y[held]) ** 2)
            left -= len(held)
        self.smoothing, self.data = self.SMOOTHINGS[errors.argmin()], self.averaged(x, y)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.evaluate(*self.data, self.smoothing, (x - self.centre) / self.scale)

    @staticmethod
    def averaged(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        places, index, counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
        return places, np.bincount(index, y) / counts, counts

    def evaluate(
        self, places: np.ndarray, means: np.ndarray, counts: np.ndarray, smoothing: float, x: np.ndarray
    ) -> np.ndarray:
        return RBFInterpolator(places, means, self.NEIGHBOURS, smoothing / counts)(x)


class Vecchia:
    """GPBoost's Vecchia approximation of an isotropic Matern process with a linear trend and white noise.

    GPBoost maximises the likelihood of all rows. A smoothness of 0.5 is the exponential kernel. Two inputs
    share one scale, as a map's do; any other number are standardised one by one.
    """

    def __init__(self, smoothness: float = 0.5, neighbours: int = 20) -> None:
        self.smoothness, self.neighbours = smoothness, neighbours

    def fit(self, x: np.ndarray, y: np.ndarray) -> Vecchia:
        import gpboost  # Only this peer needs the dependency group "experiments".

        self.centre, self.scale = x.mean(axis=0), deviation(x).max() if x.shape[1] == 2 else deviation(x)
        self.level, self.spread = y.mean(), deviation(y)
        x = (x - self.centre) / self.scale
        self.model = gpboost.GPModel(
            gp_coords=x,
            cov_function="matern",
            cov_fct_shape=self.smoothness,
            gp_approx="vecchia",
            num_neighbors=min(self.neighbours, len(x) - 1),
        )
        self.model.fit((y - self.level) / self.spread, X=np.column_stack([np.ones(len(x)), x]))
        return self

    def predict(self, x: np.ndarray, return_std: bool = False) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Return the mean and, if asked, the standard deviation of a new observation."""
        x = (x - self.centre) / self.scale
        trend = np.column_stack([np.ones(len(x)), x])
        result = self.model.predict(
            gp_coords_pred=x, X_pred=trend, predict_var=return_std, predict_response=True
        )
        mean = self.level + self.spread * result["mu"]
        return (mean, self.spread * np.sqrt(result["var"])) if return_std else mean


def deviation(values: np.ndarray) -> np.ndarray:
    """Return each column's standard deviation, or 1 where it is constant."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)
