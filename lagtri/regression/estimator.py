"""The scikit-learn estimator."""

import numbers
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._files import FilePath
from ..kernels import arrays
from ..meshing import Mesh, multiscale
from ..meshing.duplicates import number_points
from ..meshing.inputs import Floats, as_count, as_floats, as_points, as_weights
from .least_squares import PenalisedFit
from .model_file import read_model, write_model

if TYPE_CHECKING:
    from ..nn import LagLinear

_ROWS_PER_NODE = 4
# By dimension. The sparse factors fill in quickly as it grows: at the usual size one solve takes a fraction
# of a second, and at the largest up to a minute.
_USUAL_NODES = {1: 1000, 2: 20_000, 3: 3000, 4: 1500, 5: 800, 6: 500}
_MAX_NODES = {1: 1_000_000, 2: 500_000, 3: 40_000, 4: 15_000, 5: 8000, 6: 5000}


class LagRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A continuous, piecewise linear fit on a mesh that is fine where the data are dense; 1 to 6 inputs.

    Beyond the box round the training data it predicts the value at the nearest point of that box.

    Args:
        n_nodes: nodes of the mesh. By default one for every four distinct rows, up to a cap.
        smoothing: weight of the penalty on bending, where 1 makes it as large as the data's term.
            "auto" chooses it by generalised cross-validation.

    Attributes:
        mesh_: the mesh, in the units of x.
        values_: the fit at the nodes: [n], or [n, c] for y of shape [m, c].
        smoothing_: the weight that was used.
    """

    def __init__(self, n_nodes: int | None = None, smoothing: float | Literal["auto"] = "auto") -> None:
        self.n_nodes = n_nodes
        self.smoothing = smoothing

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit y [m] or [m, c] at X [m, d]. Rows of weight 0 are left out."""
        automatic = isinstance(self.smoothing, str) and self.smoothing == "auto"
        if not (automatic or (isinstance(self.smoothing, numbers.Real) and 0 <= self.smoothing <= 1e12)):
            raise ValueError(f'smoothing must be "auto" or a number from 0 to 1e12, not {self.smoothing!r}')
        points, targets = as_points(X, "X"), _as_targets(y)
        if len(targets) != len(points):
            raise ValueError(f"X has {len(points):,} rows, but y has {len(targets):,}")
        weights = as_weights(sample_weight, len(points), "sample_weight")
        if not weights.all():
            points, targets, weights = (array[weights > 0] for array in (points, targets, weights))

        points, table, weights = _merge_repeats(points, targets.reshape(len(points), -1), weights)
        mesh = multiscale(points, self._node_count(*points.shape), weights=weights)
        problem = PenalisedFit(mesh, points, table, weights)
        solution = problem.solve_best() if automatic else problem.solve(float(self.smoothing))
        validate_data(self, X if hasattr(X, "columns") else points, skip_check_array=True)
        self.mesh_: Mesh = mesh
        self.values_ = np.ascontiguousarray(solution.values).reshape(-1, *targets.shape[1:])
        self.smoothing_ = solution.smoothing
        return self

    def _node_count(self, rows: int, dim: int) -> int:
        if self.n_nodes is None:
            return max(2**dim, min(rows // _ROWS_PER_NODE, _USUAL_NODES[dim]))
        if as_count(self.n_nodes, "n_nodes") > _MAX_NODES[dim]:
            raise ValueError(
                f"too many nodes: n_nodes is {self.n_nodes:,}, and the limit for a fit in {dim}-D is "
                f"{_MAX_NODES[dim]:,}"
            )
        return self.n_nodes

    def predict(self, X: ArrayLike) -> Floats:
        """[q] or [q, c] at X [q, d]. A row with NaN gives NaN."""
        check_is_fitted(self)
        if hasattr(X, "columns"):
            validate_data(self, X, reset=False, skip_check_array=True)
        points, dim = as_floats(X, "X"), self.mesh_.dim
        if points.ndim == dim == 1:
            points = points[:, None]
        if points.ndim != 2 or points.shape[1] != dim:
            raise ValueError(f"X must have shape [q, {dim}], as in fit, but has {points.shape}")
        table = self.values_.reshape(self.mesh_.n_nodes, -1)
        predictions = arrays.interpolate(self.mesh_, table, points, "nearest")
        return predictions.reshape(len(points), *self.values_.shape[1:])

    def to_torch(self) -> "LagLinear":
        """The fit as a trainable float32 layer, [..., d] -> [..., c]."""
        import torch

        from ..nn import LagLinear

        check_is_fitted(self)
        table = torch.tensor(self.values_.reshape(self.mesh_.n_nodes, -1))
        layer = LagLinear(self.mesh_, table.shape[1])
        with torch.no_grad():
            layer.weight.copy_(table)
        return layer

    def save(self, path: FilePath) -> None:
        """Write the fitted model to one file, atomically. `lagtri.load` reads it."""
        check_is_fitted(self)
        description = {
            "model": "LagRegressor",
            "parameters": self.get_params(),
            "smoothing": self.smoothing_,
            "features": list(getattr(self, "feature_names_in_", [])),
        }
        content = {"points": self.mesh_.points, "simplices": self.mesh_.simplices, "values": self.values_}
        write_model(path, description, content)


def load(path: FilePath) -> LagRegressor:
    """Read a model that `save` or `lagtri fit --out` wrote."""
    description, content = read_model(path)
    model = LagRegressor(**description["parameters"])
    model.mesh_ = Mesh(content["points"], content["simplices"])
    model.values_, model.smoothing_ = as_floats(content["values"], "values"), description["smoothing"]
    if model.values_.shape[:1] != (model.mesh_.n_nodes,):
        raise ValueError(f"{path} is damaged: its values do not fit its mesh")
    model.n_features_in_ = model.mesh_.dim
    if description["features"]:
        model.feature_names_in_ = np.array(description["features"], dtype=object)
    return model


def _as_targets(y: Any) -> Floats:
    targets = as_floats(y, "y")
    if targets.ndim not in (1, 2) or targets.size == 0:
        raise ValueError(f"y must have shape [m] or [m, c] and not be empty, but has {targets.shape}")
    if not np.isfinite(targets).all():
        row = np.argwhere(~np.isfinite(targets))[0, 0]
        raise ValueError(f"y is non-finite in row {row}: {targets[row].tolist()}")
    return targets


def _merge_repeats(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """One row per place, with the mean target [n, c] and the total weight. The optimum stays the same."""
    number, first = number_points(x)
    weights = weights / weights.max()
    if len(first) == len(x):
        return x, y, weights
    totals = np.bincount(number, weights).astype(np.float64)
    return (
        x[first],
        np.column_stack([np.bincount(number, weights * column) / totals for column in y.T]),
        totals,
    )
