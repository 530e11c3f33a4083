"""Rounds of fitting, between which terms are added, dropped and given more or fewer modes."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..._inputs import Floats
from ..._progress import Report
from ...kernels.cpu.threads import run_tasks, thread_count
from . import constants, priors
from .axis import Axis
from .design import Design
from .laplace import Laplace
from .rows import Rows, State, row_weights
from .screening import candidates
from .space import Space, space_for

type Columns = tuple[int, ...]


def _room(rows: int) -> int:
    """For the modes of all terms."""
    return min(constants.MOST_MODES, int(constants.FEW_MODES + constants.MODES_PER_ROW * rows))


def first_curves(axes: list[Axis], x: Floats, weights: Floats, columns: Sequence[int] = ()) -> list[Space]:
    """For those columns of the coordinates x [m, d], or for all."""
    columns = columns or range(len(axes))
    count = int(np.clip(_room(len(x)) // (2 * len(columns)), 1, constants.FIRST_MODES[0]))
    return [space_for((j,), axes, x, weights, count * (4 if axes[j].is_categorical else 1)) for j in columns]


def _extended(variances: Floats, count: int) -> Floats:
    """Those of a term's modes [r], continued to so many by a power law."""
    ranks = np.arange(1, count + 1)
    slope = min(np.log(variances[-1] / variances[len(variances) // 3]) / np.log(3), 0)
    return variances[ranks.clip(max=len(variances)) - 1] * (ranks / len(variances)).clip(1) ** slope


class Search:
    """It starts with a fit of the curves.

    Attributes:
        variances: of each space's functions, for the next fit.
        fit: the last one.
    """

    fit: Laplace
    _risk_when_none = np.inf

    def __init__(self, axes: list[Axis], x: Floats, rows: Rows, curves: list[Space], trust: Floats) -> None:
        self.axes, self.x, self.rows, self.spaces = list(axes), x, rows, curves
        predictor = np.tile(rows.likelihood.start(rows.weights * trust), (len(x), 1))
        self.state = State(
            predictor,
            constants.NOISE_SHARE * rows.usual_dispersion if rows.likelihood.has_dispersion else 1.0,
            trust,
        )
        self.variances = [np.r_[[0.03] * space.line.shape[1], 0.1 * space.eigenvalues] for space in curves]
        # The likelihoods [t, a] of the amplitudes, for each kind's terms and for its candidates.
        self._own, self._others = ([np.empty((0, len(priors.LOG_AMPLITUDES)))] * 4 for _ in range(2))
        self._usual = np.add(
            constants.USUAL_AMPLITUDES, constants.LOGIT_AMPLITUDE * (rows.likelihood.link == "logit")
        )
        self._settle()

    def complete(self, highest_order: int, report: Report) -> Laplace:
        """Until a round no longer helps."""
        for turn in range(constants.ROUNDS):
            before = self.fit.risk
            if not self._revise(highest_order):
                break
            report(0.1 + 0.8 * turn / constants.ROUNDS, f"fitting {len(self.spaces):,} terms")
            self._settle()
            if turn and self.fit.risk > before * (1 - constants.LEAST_PROGRESS):
                break
        return self.fit

    def _settle(self) -> None:
        """Fit the present terms."""
        design, start, weights = Design(self.spaces), None, np.zeros(len(self.x))
        variances = np.concatenate([[constants.INTERCEPT_VARIANCE], *self.variances])
        for step in range(constants.STEPS):
            now, dispersion = row_weights(self.rows, self.state), self.state.dispersion
            if np.abs(now - weights).sum() > 0.1 * now.sum():
                gram = design.gram(weights := now)
            self.fit = fit = Laplace(design, gram, self.rows, self.state, variances, start)
            self.state, start, variances = fit.state, fit.coefficients, self._learned()
            moved = fit.shares @ np.log(variances / fit.variances) ** 2 / max(fit.dof, 1)
            if step and max(moved, np.log(self.state.dispersion / dispersion) ** 2) < constants.SETTLED:
                break
        self.variances = [variances[place] for place in design.places]

    def _learned(self) -> Floats:
        """Better variances [p]."""
        fit, kinds = self.fit, defaultdict[int, list[tuple[Floats, slice]]](list)
        for space, place in zip(self.spaces, fit.design.places, strict=True):
            first = place.start + space.line.shape[1]
            if space.line.size:
                kinds[0].append((np.ones(1), slice(place.start, first)))
            if len(space.eigenvalues):
                kinds[len(space.columns)].append((space.eigenvalues, slice(first, place.stop)))
        steps = np.zeros(len(fit.variances))
        for kind, members in kinds.items():
            evidence = [(eigenvalues, fit.evidence(place)) for eigenvalues, place in members]
            learned, self._own[kind] = priors.learn(evidence, self._others[kind], self._usual[kind])
            for variances, (_, place) in zip(learned, members, strict=True):
                steps[place] = np.log(variances / fit.variances[place]).clip(*constants.STEP_RANGE)
        places = [place for members in kinds.values() for _, place in members]
        return fit.variances * np.exp(fit.coordinated(steps, places) if places else 0)

    @property
    def _least_gain(self) -> float:
        deviance = len(self.x) if self.rows.likelihood.has_dispersion else 2 * self.fit.risk
        return max(constants.LEAST_GAIN, constants.LEAST_GAIN_SHARE * deviance)

    def _new_terms(self, order: int) -> dict[Columns, float]:
        """The amplitude of each of the best candidates of so many columns."""
        ranked = [self.spaces[i] for i in np.argsort(-self.fit.gains, kind="stable")]
        curves, pairs = (
            [each for each in ranked if len(each.columns) == k and each.modes.size] for k in (1, 2)
        )
        curves, taken = curves[: constants.SCREEN_WIDTH], {space.columns for space in self.spaces}
        if len(self.axes) <= constants.FULL_COLUMNS:
            every = combinations(sorted(space.columns[0] for space in curves), order)
            return {columns: 0.1 for columns in every if columns not in taken}
        parents = curves if order == 2 else pairs[: constants.PARENTS]
        if not parents or len(curves) < order:
            return {}
        found = candidates(self.fit, parents, curves, taken)
        hyperprior = priors.hyperprior(np.vstack([self._own[order], found.logs]), self._usual[order])
        gains = found.expected_gains(hyperprior)
        best = np.argsort(-gains, kind="stable")[: constants.NEW_TERMS // (order - 1)]
        best = best[gains[best] > self._least_gain]
        self._others[order] = np.delete(found.logs, best, axis=0)
        amplitudes = np.exp(priors.LOG_AMPLITUDES[(found.logs + hyperprior).argmax(axis=1)])
        return {found.columns[i]: amplitudes[i] for i in best}

    def _screened(self, highest_order: int) -> dict[Columns, float]:
        """New terms. If there were none last time, only a far better fit can bring some to light."""
        if self.fit.risk > constants.RESCREEN * self._risk_when_none:
            return {}
        found: list[dict[Columns, float]] = [{}] * (count := highest_order - 1)
        run_tasks(lambda i: found.__setitem__(i, self._new_terms(i + 2)), count, thread_count(self.x.size))
        new = {columns: amplitude for each in found for columns, amplitude in each.items()}
        self._risk_when_none = np.inf if new else self.fit.risk
        return new

    def _wanted_modes(self, room: int) -> list[int]:
        """For each space, as many as the rows would say something of, as far as there is room."""
        information, ratios = row_weights(self.rows, self.state).sum() / self.state.dispersion, []
        for space, variances in zip(self.spaces, self.variances, strict=True):
            own = variances[space.line.shape[1] :]
            count = min(constants.GROWTH * len(own), space.most_modes)
            ratios.append(information * (_extended(own, count) if count > len(own) else own))
        ranked = np.sort(np.concatenate(ratios))[::-1]
        least = max(constants.LEAST_SHARE, ranked[room] if room < len(ranked) else 0)
        return [int((each > least).sum()) for each in ratios]

    def _stretch_axes(self) -> set[int]:
        """The columns whose curves have called for it."""
        fit, stretched = self.fit, set()
        for space, functions, place in zip(self.spaces, fit.design.functions, fit.design.places, strict=True):
            axis = self.axes[column := space.columns[0]]
            if (
                len(space.columns) > 1
                or axis.is_categorical
                or fit.shares[place].sum() < constants.STRETCH_DOF
            ):
                continue
            if better := axis.stretched(space.mesh.points[:, 0], functions @ fit.coefficients[place]):
                self.axes[column] = better
                stretched.add(column)
        return stretched

    def _is_smooth(self, space: Space, variances: Floats, wanted: int) -> bool:
        """From how fast the variances [r] of the modes that count fall, against their eigenvalues."""
        if len(variances) <= 5 or any(self.axes[j].is_categorical for j in space.columns):
            return space.is_smooth
        last = int(np.clip(wanted, 5, len(variances) - 1))
        learned, own = (np.log(each[last // 3] / each[last]) for each in (variances, space.eigenvalues))
        return bool(learned > constants.SMOOTH_POWERS[space.is_smooth] * max(own, 0.1))

    def _revise(self, highest_order: int) -> bool:
        """Whether the terms have changed enough to be fitted again."""
        new = self._screened(highest_order)
        wanted = self._wanted_modes(
            _room(len(self.x)) - sum(constants.FIRST_MODES[len(columns) - 1] for columns in new)
        )
        stretched, has_changed, spaces, variances = self._stretch_axes(), bool(new), [], []
        for space, own, count, gain in zip(self.spaces, self.variances, wanted, self.fit.gains, strict=True):
            order, (line, own) = len(space.columns), np.split(own, [space.line.shape[1]])
            if order > 1 and len(self.axes) > constants.FULL_COLUMNS and gain < self._least_gain / 3:
                continue
            is_smooth = (
                self._is_smooth(space, own, count) if gain > constants.TELLING_GAIN else space.is_smooth
            )
            is_outdated = is_smooth != space.is_smooth or not stretched.isdisjoint(space.columns)
            if len(own) and (is_outdated or count > 1.3 * len(own)):
                count, has_changed = max(count, len(own)), True
                space = space_for(space.columns, self.axes, self.x, self.rows.weights, count, is_smooth)
                own = _extended(own, len(space.eigenvalues))
            elif 1.5 * count < len(own):
                count = max(int(1.2 * count), constants.FIRST_MODES[order - 1])
                space, own = space.truncated(count), own[:count]
            spaces.append(space)
            variances.append(np.r_[line, own])
        for columns, amplitude in new.items():
            count = constants.FIRST_MODES[len(columns) - 1]
            spaces.append(space_for(columns, self.axes, self.x, self.rows.weights, count))
            variances.append(amplitude * spaces[-1].eigenvalues)
        self.spaces, self.variances = spaces, variances
        return has_changed
