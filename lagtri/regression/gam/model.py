"""A fitted sum of terms, in the units of the data."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._inputs import Floats
from ...elements import Field
from ...kernels import arrays
from ...meshing import Mesh
from ..process import chunks
from .likelihoods import Link, inverse_link


class Effect(NamedTuple):
    """One term, whose mean over the fitted rows is about 0.

    Its error is `deviations` times white noise that all terms share, plus `spread` times noise of its own.
    """

    columns: tuple[int, ...]
    mesh: Mesh
    values: Floats  # [n, c]
    deviations: Floats  # [n, s], in the model's unit
    spread: Floats  # [n], in that unit
    shares: Floats  # [n]: of the fitted rows, at each node
    sizes: Floats  # [c]: its root mean square over the fitted rows

    def own(self, coordinates: Floats) -> Floats:
        """[q, d] -> [q, len(columns)], on the mesh."""
        return np.ascontiguousarray(coordinates[:, self.columns].clip(*self.mesh.bounds))

    def at(self, table: Floats, coordinates: Floats) -> Floats:
        """Nodal values [n, k] at coordinates [q, d]: [q, k], and 0 where one of its own is NaN."""
        values = Field(self.mesh, table)(self.own(coordinates))
        return np.nan_to_num(values, copy=False) if np.isnan(values[:, :1]).any() else values


@dataclass(frozen=True)
class Gam:
    """It has the methods of the joint `Model`. The first terms are the columns' curves, in order."""

    effects: list[Effect]
    intercept: Floats  # [c]
    intercept_deviations: Floats  # [s]
    link: Link
    bounds: Floats  # [2, d]. Beyond them a column's terms keep their last values
    blanks: Floats  # [d]: the coordinate of a missing value, or NaN, which leaves the column's terms out
    is_categorical: np.ndarray  # [d]. A negative number there is an unknown label, which does so too
    unit: Floats  # [c]: of the terms' errors
    noise: Floats  # [c]: the standard deviation of a new row
    residual_dof: float = np.inf
    floor: Floats | None = None  # [c]: 0 or -inf
    levels: Gam | None = None  # of the noise's variance, from the columns and the first predictor

    def coordinates(self, x: Floats) -> Floats:
        """[q, d] -> [q, d], stored by columns."""
        known = np.where(self.is_categorical & (x < 0), np.nan, x.clip(*self.bounds))
        return np.asfortranarray(np.where(np.isnan(x), self.blanks, known))

    def predictor(self, x: Floats) -> Floats:
        """[q, d] -> [q, c]."""
        parts = (self.coordinates(part) for part in chunks(x, 32))
        return np.concatenate(
            [
                sum((effect.at(effect.values, part) for effect in self.effects), self.intercept)
                for part in parts
            ]
        )

    def held(self, values: Floats) -> Floats:
        return values if self.floor is None else np.maximum(values, self.floor)

    def predict(self, x: Floats) -> Floats:
        """[q, d] -> [q, c], or the probability of each class."""
        return self.held(inverse_link(self.link, self.predictor(x)))

    def _unshared_errors(self, x: Floats, effects: list[Effect]) -> Floats:
        """[q, d] -> [q, c]: the terms' own errors, and those where the rows have nothing to say."""
        coordinates, errors = self.coordinates(x), np.zeros((len(x), len(self.unit)))
        # With nothing to go by, a curve may change by its whole range for each width of its column.
        distances = np.nan_to_num((x - x.clip(*self.bounds)) / np.ptp(self.bounds, axis=0)).clip(-1e9, 1e9)
        distances[is_unknown := np.isnan(coordinates)] = 0
        for effect in effects:
            if effect.spread.any():
                errors = np.hypot(errors, effect.at(effect.spread, coordinates) * self.unit)
            if is_unknown[:, effect.columns].any():
                errors = np.hypot(errors, np.outer(is_unknown[:, effect.columns].any(axis=1), effect.sizes))
            if len(effect.columns) == 1 and distances[:, effect.columns].any():
                errors = np.hypot(errors, distances[:, effect.columns] * np.ptp(effect.values, axis=0))
        return errors

    def _shared_deviations(self, x: Floats, effects: list[Effect], white: Floats | None = None) -> Floats:
        """[q, d] -> [q, s], or [q, k] for white noise [s, k]."""
        coordinates = self.coordinates(x)
        tables = (effect.deviations if white is None else effect.deviations @ white for effect in effects)
        return sum(effect.at(table, coordinates) for effect, table in zip(effects, tables, strict=True))  # type: ignore[return-value]

    def predictor_error(self, x: Floats, effect: Effect | None = None) -> Floats:
        """The standard error [q, c] of the predictor at x [q, d], or that of one term."""
        effects, first = ([effect], 0) if effect else (self.effects, self.intercept_deviations)
        errors = []
        for part in chunks(x, len(self.intercept_deviations) + x.shape[1]):
            shared = np.linalg.norm(first + self._shared_deviations(part, effects), axis=1, keepdims=True)
            errors.append(np.hypot(shared * self.unit, self._unshared_errors(part, effects)))
        return np.concatenate(errors)

    def standard_error(self, x: Floats) -> Floats:
        """[q, d] -> [q, c], of a regression's mean."""
        return self.predictor_error(x) * (self.predict(x) if self.link == "log" else 1)

    def noise_at(self, x: Floats) -> Floats:
        """[q, d] -> [q, c], or [c] if it is even."""
        if self.levels is None:
            return self.noise
        return self.noise * np.sqrt(self.levels.predict(np.column_stack([x, self.predictor(x)[:, 0]])))

    def draws(self, x: Floats, count: int, rng: np.random.Generator) -> Floats:
        """[q, d] -> [q, c, count]."""
        white = rng.standard_normal((len(self.intercept_deviations), len(self.unit) * count))
        shared = self.intercept_deviations @ white + self._shared_deviations(x, self.effects, white)
        moves = shared.reshape(len(x), len(self.unit), count) * self.unit[:, None]
        moves += self._unshared_errors(x, self.effects)[..., None] * rng.standard_normal(moves.shape[1:])
        return self.held(inverse_link(self.link, self.predictor(x)[..., None] + moves).mT).mT

    def predictor_slopes(self, x: Floats) -> Floats:
        """[q, d] -> [q, c, d]; 0 along a column that is missing or beyond its range."""
        # At a column's lowest value, the slope is not that of the cell which leads to its blank.
        coordinates = self.coordinates(np.maximum(x, self.bounds[0] + 1e-11 * np.ptp(self.bounds, axis=0)))
        slopes = np.zeros((len(x), len(self.unit), x.shape[1]))
        for effect in self.effects:
            own = arrays.slopes(effect.mesh.locator, effect.values, effect.own(coordinates))
            slopes[:, :, effect.columns] += np.nan_to_num(own)
        return slopes * (x == x.clip(*self.bounds))[:, None]

    def slopes(self, x: Floats) -> Floats:
        """Of `predict`: [q, d] -> [q, c, d]."""
        slopes, means = self.predictor_slopes(x), self.predict(x)[..., None]
        if self.link == "logit":
            slopes = slopes if slopes.shape[1] > 1 else np.concatenate([0 * slopes, slopes], axis=1)
            return means * (slopes - (means * slopes).sum(axis=1, keepdims=True))
        is_free = self.floor is None or means > self.floor[:, None]
        return slopes * is_free * (means if self.link == "log" else 1)

    def mapped(self, matrix: Floats, offset: Floats) -> Gam:
        """With the predictor times a matrix [c, k] plus an offset [k], whose rows' errors are independent."""

        def sizes(each: Floats) -> Floats:
            return np.hypot.reduce(each[:, None] * np.abs(matrix), axis=0)

        effects = [
            effect._replace(values=effect.values @ matrix, sizes=sizes(effect.sizes))
            for effect in self.effects
        ]
        return replace(
            self,
            effects=effects,
            intercept=self.intercept @ matrix + offset,
            unit=sizes(self.unit),
            noise=sizes(self.noise),
        )
