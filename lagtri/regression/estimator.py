"""The scikit-learn regressor."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from sklearn.base import MultiOutputMixin, RegressorMixin
lazy import scipy.stats

from .._dates import in_days
from .._inputs import Floats, as_size, as_weights
from .._interrupts import stoppable
from .._progress import progress
from ..elements import Basis
from .base import TermEstimator, check_finite, check_level, read_inputs
from .codes import without_codes
from .columns import as_numbers
from .fitting import fit_model
from .gam.model import Gam
from .gam.saving import gam_arrays, gam_description, gam_from, gam_from_format_1
from .model import Model, Stage
from .options import plan_for, weights_on_mesh
from .saving import Content, model_arrays, model_from

Auto = Literal["auto"]
CHOICES = "order", "freedom", "term_dof", "length_scales", "site_noise", "n_sites", "n_outliers", "has_counts"


class LagRegressor(MultiOutputMixin, RegressorMixin, TermEstimator):
    """A Gaussian-process fit that is sharp where the target is and smooth where there is noise, on meshes.

    Up to four columns of numbers get one mesh. More columns, text, categories and counts get a sum of terms:
    a curve for each column, and meshes on the pairs and triples that the data call for. The marginal
    likelihood makes every choice that is not set.

    Args:
        n_nodes: nodes of the mesh. By default as many as the fit needs.
        smoothing: a number replaces the learned prior by one penalty of that weight, where 1 makes it as
            large as the data's term.
        order: the highest derivative that is penalised: 1, 2 or 3.
        degree: of the polynomials on the cells: 1, 2 or 3.
        loss: "huber" takes rows for outliers sooner, and fits the bulk of a skewed target in place of its
            mean. "poisson" is for counts and rates, whose terms multiply.
        start: a Mesh or a shapely polygon to refine. Nothing is smoothed across its holes.
        refinement: by "residual", or by the "count" of rows in each cell, which is the paper's Algorithm 1.
        solver: "direct", or "adam" or "sgd" to train the values without a penalty, as the paper does.
        epochs, learning_rate, batch_size, random_state: for "adam" and "sgd".
        additive: True fits a curve for each column and no interactions (the paper's Eq. 6). False gives five
            or six columns one mesh too.
        verbose: show a progress bar during long fits.

    Attributes:
        basis_, coefficients_: the fit, as a `Basis` in the units of X and its values: [n], or [n, c] for y of
            shape [m, c]. None for a sum of terms.
        mesh_, values_: the mesh on all columns, and the fit at its own nodes; None if there is none.
        terms_: (mesh, values) for each term, the columns' curves first. Their sum is the fit, or its log.
        term_columns_, term_importances_: each term's columns, and its share of the terms' sizes.
        link_: "log" if the terms add up to the log of the fit, else "identity".
        bounds_: [2, d], the range of each column.
        categories_: the labels of each text or categorical column, by its number. Meshes count them from 0.
        degree_, order_: the basis' degree, and the highest order of the penalty, or 0 without one.
        freedom_: the effective number of parameters.
        term_dof_: those of the "broad" field with the trend, of the "detail" and of the "texture".
        length_scales_: [d], of the broad field, in the units of X.
        noise_: the typical standard deviation of a new row about the fit: a number, or [c].
        site_noise_: the part of that which the rows at one place share.
        n_sites_, n_outliers_: the distinct places, and how many of them count less as outliers.
        floor_: 0 for an output whose predictions are held at or above that, else -inf.
        time_columns_: "date" or "duration" by the number of each such column of X. The mesh, the slopes and
            `to_torch` count them in days, dates from 1970 in UTC.
        target_names_: the names of y's columns, if it has any.
        path_: the `mesh`, `values` and estimated `r2` of each fit on the way; the last is the model.
    """

    basis_: Basis | None
    coefficients_: Floats | None
    values_: Floats | None

    def __init__(
        self,
        n_nodes: int | None = None,
        smoothing: float | Auto = "auto",
        *,
        order: int | Auto = "auto",
        degree: int | Auto = "auto",
        loss: Literal["squared_error", "huber", "poisson"] = "squared_error",
        start: Any = None,
        refinement: Literal["residual", "count"] = "residual",
        solver: Literal["direct", "adam", "sgd"] = "direct",
        epochs: int = 32,
        learning_rate: float | None = None,
        batch_size: int = 256,
        random_state: int | None = 0,
        additive: bool | Auto = "auto",
        verbose: bool = False,
    ) -> None:
        self.n_nodes = n_nodes
        self.smoothing = smoothing
        self.order = order
        self.degree = degree
        self.loss = loss
        self.start = start
        self.refinement = refinement
        self.solver = solver
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.random_state = random_state
        self.additive = additive
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit y [m] or [m, c] at X [m, d].

        A weight is a row's precision. Rows of weight 0 are left out. So are, after a warning, those with a
        code such as -999 in y.
        """
        if y is None:
            raise ValueError("LagRegressor requires y to be passed, but the target y is None")
        if in_days(y)[1]:
            raise TypeError("y holds dates or durations: convert them to numbers, such as days")
        points, times, categories = read_inputs(X)
        targets = _as_targets(y, len(points))
        weights, table = (
            as_weights(sample_weight, len(points), "sample_weight"),
            targets.reshape(len(points), -1),
        )
        plan = plan_for(
            self.get_params(deep=False), points if weights.all() else points[weights > 0], categories
        )
        weights = without_codes(table, weights_on_mesh(points, weights, plan))
        used = slice(None) if weights.all() else weights > 0
        if self.loss == "poisson" and table[used].min() < 0:
            raise ValueError(
                f'loss="poisson" needs a y that is never negative, but it has {table[used].min():g}'
            )
        with progress(self.verbose) as report:
            result = fit_model(points[used], table[used], weights[used], plan, report)

        self._remember(X, y, points, times, categories)
        choices = result.choices | {"has_counts": bool(self.loss == "poisson" and not (table % 1).any())}
        self._adopt(result.model, result.for_blanks, targets.ndim == 1, choices)
        self.path_ = [
            stage._replace(values=self._shaped(stage.values), coefficients=self._shaped(stage.coefficients))
            for stage in result.path
        ]
        return self

    def _adopt(self, model: Model | Gam, for_blanks: Gam | None, flat: bool, choices: dict[str, Any]) -> None:
        self._model, self._for_blanks, self._flat, self._choices = model, for_blanks, flat, choices
        self._show_terms()
        if isinstance(model, Gam):
            self.basis_, self.coefficients_, self.degree_ = None, None, 1
            self.values_ = self._shaped(model.predict(self.mesh_.points)) if self.mesh_ else None
        else:
            self.basis_, self.coefficients_ = model.term.basis, self._shaped(model.term.values)
            self.values_, self.degree_ = self.terms_[0][1], self.basis_.degree
        self.order_, self.freedom_ = choices["order"], float(choices["freedom"])
        self.term_dof_, self.n_sites_, self.n_outliers_ = (
            choices.get(name) for name in ("term_dof", "n_sites", "n_outliers")
        )
        self.length_scales_ = np.array(lengths) if (lengths := choices.get("length_scales")) else None
        floor = np.full(len(model.noise), -np.inf) if model.floor is None else model.floor
        by_output = np.array([model.noise, choices.get("site_noise", 0 * model.noise), floor])
        self.noise_, self.site_noise_, self.floor_ = self._shaped(by_output)

    def _answer(self, points: Floats, question: Callable[[Model | Gam, Floats], Floats]) -> Floats:
        """[q, c, ...], each row from the model that serves it."""
        answers = question(self._model, points)
        if self._for_blanks and (is_blank := np.isnan(points).any(axis=1)).any():
            answers[is_blank] = question(self._for_blanks, points[is_blank])
        return self._shaped(answers)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """[q] or [q, c] at X [q, d].

        `return_std` adds the standard error of that mean, which leaves out the noise of a new observation.
        Beyond the data the error grows. A row with NaN gives NaN only if the fit is one mesh and saw no NaN.
        """
        points = self.to_numbers(X)
        mean = self._answer(points, lambda model, x: model.predict(x))
        return (mean, self._answer(points, lambda model, x: model.standard_error(x))) if return_std else mean

    def predict_interval(self, X: ArrayLike, level: float = 0.95) -> tuple[Floats, Floats]:
        """The bounds, each [q] or [q, c], that hold a new observation at X [q, d] with that probability."""
        check_level(level)

        def bounds(model: Model | Gam, x: Floats) -> Floats:
            mean, deviation = model.predict(x), np.hypot(model.standard_error(x), model.noise_at(x))
            if self._choices.get("has_counts"):
                return _count_quantiles(mean, deviation, np.array([1 - level, 1 + level]) / 2)
            half = stdtrit(model.residual_dof, (1 + level) / 2) * deviation
            return np.stack([model.held(mean - half), mean + half], axis=-1)

        both = self._answer(self.to_numbers(X), bounds)
        return both[..., 0], both[..., 1]

    def sample_y(self, X: ArrayLike, n_samples: int = 1, random_state: int | None = None) -> Floats:
        """Functions drawn from the posterior, without noise: [q, n_samples] or [q, c, n_samples] at X [q, d].

        Those of one mesh need the rows that were fitted, so it has none once it is loaded, or if it was
        trained.
        """
        points, count = self.to_numbers(X), as_size(n_samples, "n_samples", 1, 10**6)
        rng = np.random.default_rng(random_state)
        return self._answer(points, lambda model, x: stoppable(model.draws)(x, count, rng))

    def predict_slope(self, X: ArrayLike) -> Floats:
        """The prediction's derivative by each column: [q, d] or [q, c, d] at X [q, d]; 0 for categories."""
        return self._without_categories(self._answer(self.to_numbers(X), lambda model, x: model.slopes(x)))

    def _stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        model, parameters = self._model, self.get_params(deep=False) | {"start": None}
        description = {"model": "LagRegressor", "parameters": parameters, "flat": self._flat} | self._choices
        gam, arrays = (model, {}) if isinstance(model, Gam) else (self._for_blanks, model_arrays(model))
        description |= {
            "terms": int(bool(arrays)),
            "degree": self.degree_,
            "gam": gam and gam_description(gam),
        }
        return description, arrays | (gam_arrays(gam, "gam.") if gam else {})


def restore(description: dict[str, Any], arrays: dict[str, Any]) -> LagRegressor:
    """The model that `save` wrote."""
    content, meshes = Content(arrays), description["terms"]
    gam = gam_from(description["gam"], content.within("gam.")) if description.get("gam") else None
    fitted: Model | Gam
    if meshes == 1:
        fitted = model_from(content, description.get("degree", 1))
    else:
        fitted, gam = gam or gam_from_format_1(content, meshes), None
    model = LagRegressor(**description["parameters"])
    model._adopt(
        fitted, gam, description["flat"], {name: description[name] for name in CHOICES if name in description}
    )
    model._recall(description)
    model.path_ = list[Stage]()
    return model


def _as_targets(y: Any, rows: int) -> Floats:
    try:
        targets = as_numbers(y, "y", ensure_2d=False)
    except ValueError as error:
        raise ValueError(
            f"{error}" + "; LagClassifier takes labels" * ("string to float" in str(error))
        ) from None
    if len(targets) != rows:
        raise ValueError(f"X has {rows:,} rows, but y has {len(targets):,}")
    check_finite(targets, "y", 1e300)
    return targets


def _count_quantiles(mean: Floats, deviation: Floats, shares: Floats) -> Floats:
    """[q, c, k] at shares [k], of the negative binomial with those moments [q, c], and no narrower than
    Poisson's.
    """
    mean = mean.clip(1e-12)[..., None]
    chance = (mean / deviation[..., None].clip(1e-12) ** 2).clip(1e-9, 1 - 1e-6)
    return scipy.stats.nbinom.ppf(shares, mean * chance / (1 - chance), chance)
