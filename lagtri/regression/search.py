"""Lower the cost, from several ends: the broad field alone, with a stiff detail, and with a loose texture."""

import itertools
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from . import constants
from .chart import linear_chart
from .covariance import Covariance
from .detail import Prior
from .penalty import ORDERS
from .posterior import DetailedPosterior, Posterior, SmoothedPosterior, TexturedPosterior
from .refinement import has_finer_patterns, is_rough, pattern_sizes, refined, wanted_sizes
from .task import Task
from .texture import first_texture, learn_texture


def _first(task: Task) -> Posterior:
    """From a smooth field and from a rough one, each of the length that suits best."""
    if not task.has_fields:
        return Posterior(task.noise, task.broad(task.usual, 0, steps=10))
    at, is_exact = task.usual.at, len(task.x) <= 2 * constants.FIRST_KNOTS

    def start(log_variances: tuple[float, float], log_rate: float) -> Covariance:
        parameters = task.usual.parameters.copy()
        parameters[at.variances], parameters[at.rates] = log_variances, log_rate
        parameters[at.curves], parameters[at.curve_rates] = log_variances[0] - 2, log_rate
        return task.usual._replace(parameters=parameters)

    knots = min(task.places, constants.FIRST_KNOTS * (1 + is_exact))
    rates = np.linspace(-1, np.log(knots ** (1 / task.dim) / 3), 5)  # up to the knots' spacing
    starts = [[start((0, -7), rate) for rate in rates], [start((-3, 0), rate) for rate in rates[::2]]]
    broad = task.broad(start((0, -3), rates[2]), knots, steps=30 if is_exact else 6)
    return Posterior(task.noise, broad._replace(starts=starts))


def _broad_alone(task: Task) -> Posterior:
    """Until its knots, its features and the noise model stand still."""
    last = _first(task)
    for turn in range(constants.ROUNDS // 2):
        task.report(0.02 * turn, "learning the broad field")
        knots, is_exact = task.knots_after(last), last.knots == task.places
        has_enough = knots <= 1.25 * last.knots
        if has_enough and not is_exact and last.dof > constants.SATURATED * last.knots:
            break
        noise = task.noise_after(last)
        is_steady = np.log(noise.weights / last.noise.weights).clip(-5, 5).std() < constants.WEIGHTS_SETTLED
        moved = np.abs(last.covariance.parameters - last.process.features.covariance.parameters)[1:].max()
        if has_enough and is_steady and (is_exact or moved < 1.5):
            break
        last = Posterior(noise, task.broad(last.covariance, knots, steps=8))
    if last.knots == task.places:  # with the final covariance's own features, the process is exact
        return Posterior(last.noise, task.broad(last.covariance, last.knots, steps=0))
    return last


def _is_complete(task: Task, broad: Posterior) -> bool:
    """Whether the field is smooth and even, has knots to spare and leaves no pattern."""
    return broad.variance < constants.EXACT or (
        broad.dof < constants.SATURATED * broad.knots
        and broad.weights.rough_dof < constants.SMOOTH_SHARE * broad.dof
        and broad.weights.kurtosis(broad.process.weights) < constants.EVEN_KURTOSIS
        and not is_rough(broad)
        and bool(np.isinf(pattern_sizes(broad, linear_chart(task.box, task.extents))).all())
    )


def _with_detail(task: Task, broad: Posterior) -> Iterator[DetailedPosterior]:
    """Refine and loosen a stiff detail, round by round."""
    # A local feature need not stretch as the broad field does, so its cells go only half of the way.
    space, noise = (
        task.first_space(np.sqrt(task.scales(broad) / task.extents) * task.extents),
        broad.noise.evened(),
    )
    orders = np.full(ORDERS, -np.inf)
    for order in range(task.order + 1):
        orders[order] = constants.STIFF_START[order] + space.balance(order, noise.weights)
    prior, covariance = Prior(orders, np.zeros(space.mesh.n_nodes)), task.usual.with_noise(broad.variance)
    knots = constants.DETAIL_KNOTS
    for turn in range(constants.ROUNDS):
        task.report(0.1 + 0.5 * turn / constants.ROUNDS, f"refining: {space.basis.n_nodes:,} nodes")
        yield (
            last := DetailedPosterior(
                noise, task.broad(covariance, knots, steps=2 if turn else 4), space, prior
            )
        )
        prior, covariance, mesh = last.better_prior(), last.covariance, space.mesh
        most = min(task.most_nodes, int(constants.GROWTH[task.dim - 1] * mesh.n_nodes) + 50)
        if most > mesh.n_nodes and not task.settings.by_count:
            sizes, has_pattern = wanted_sizes(last, by_dof=True)
            finer = refined(mesh, space.chart, sizes, most)
            if finer.n_nodes > (1.02 if has_pattern.any() else constants.LEAST_GROWTH) * mesh.n_nodes:
                # While the mesh grows, uneven noise or a larger broad field would hide what it is about to
                # find.
                noise, knots = task.noise_after(last, with_levels=False), constants.DETAIL_KNOTS
                space = task.space(finer, space.chart)
                prior = prior._replace(local=finer.history.transfer(prior.local))  # type: ignore[attr-defined]
                excess = (space.stiffness(prior, noise.weights) - constants.LOOSE).clip(
                    0, constants.MOST_LOOSE
                )
                prior = prior._replace(local=prior.local - finer.history.transfer(1.0 * has_pattern) * excess)  # type: ignore[attr-defined]
                continue
        noise, knots = task.noise_after(last, with_levels=turn > 1), task.knots_after(last)


def _with_texture(task: Task, earlier: Posterior) -> TexturedPosterior:
    """The texture first takes all that a trend leaves.

    The broad field then takes what it cannot, and both adjust.
    """
    order, noise = (
        np.random.default_rng(0).permutation(len(task.x)),
        earlier.noise if task.noise.robust else task.noise,
    )
    texture, covariance, knots = (
        first_texture(task.x, task.scales(earlier)),
        task.usual,
        constants.FIRST_KNOTS,
    )
    rest = Posterior(noise, task.broad(covariance, task.dim + 1, steps=0)).residuals
    for turn in range(2):
        task.report(0.6 + 0.15 * turn, "learning the texture")
        texture = learn_texture(texture, task.x[order], rest[order], noise.weights[order])
        last = TexturedPosterior(noise, task.broad(covariance.with_noise(1), knots, steps=8), texture, order)
        noise, rest, texture = noise.with_site_scatter(last.variance), last.rest, last.texture
        covariance, knots = last.covariance, task.knots_after(last)
    return last


def smoothed(task: Task) -> Iterator[SmoothedPosterior]:
    """The detail alone, with the given weight for its penalty, on ever finer meshes."""
    settings, noise, space = task.settings, task.noise, task.first_space(task.extents)
    smoothing, exactly = max(settings.smoothing or 0, constants.LEAST_SMOOTHING), settings.n_nodes is not None
    constant = task.broad(task.usual._replace(parameters=np.r_[0, np.full(task.dim, -100.0)]), 0, steps=0)
    orders, total = np.where(np.arange(ORDERS) == task.order, np.log(smoothing), -np.inf), noise.weights.sum()
    for turn in itertools.count():
        mesh = space.mesh
        anchor = constants.ANCHOR * min(smoothing, 1) * total / mesh.n_nodes
        last = SmoothedPosterior(
            noise, constant, space, prior := Prior(orders, space.even_prior(task.order, total), anchor)
        )
        for _ in range(3 * noise.robust):
            last = SmoothedPosterior(
                noise := noise.with_outliers(last.residuals, last.spared), constant, space, prior
            )
        yield last
        task.report(0.9 * mesh.n_nodes / task.most_nodes, f"refining: {mesh.n_nodes:,} nodes")
        if settings.by_count or mesh.n_nodes >= task.most_nodes or (turn >= constants.ROUNDS and not exactly):
            return
        most = min(task.most_nodes, 2 * mesh.n_nodes + 50)
        if (
            finer := refined(mesh, space.chart, wanted_sizes(last, by_dof=exactly)[0], most, exactly)
        ) is mesh:
            return
        space = task.space(finer, space.chart)


def _is_spent(task: Task, last: DetailedPosterior, gain: float, best: Posterior, turn: int) -> bool:
    """Whether more rounds of the detail are of no use, after one that has lowered its cost by `gain`."""
    has_texture = isinstance(best, TexturedPosterior)
    behind = last.cost - best.cost - max(best.noise.saving - last.noise.saving, 0)
    if has_texture and last.space.basis.n_nodes > constants.OUTGROWN * len(task.x) and behind > gain / 2:
        return True
    is_hopeless = task.has_fields and behind > constants.HOPE * max(gain, 0)
    is_idle = turn > 2 and (gain < 2 + constants.GAIN * last.dof or last.term_dof["detail"] < last.dof / 4)
    may_grow = last.space.mesh.n_nodes < task.most_nodes and not (has_texture or task.settings.by_count)
    return (is_hopeless or is_idle) and not (may_grow and has_finer_patterns(last))


def posteriors(task: Task) -> Iterator[Posterior]:
    """The fits on the way, and then the model."""
    if task.settings.smoothing is not None:
        yield from smoothed(task)
        return
    best = _broad_alone(task)
    if not task.has_fields or (task.places >= constants.DETAIL_SITES and not _is_complete(task, best)):
        before, may_be_rough = np.inf, task.has_fields
        for turn, last in enumerate(_with_detail(task, best)):
            yield last
            gain, before, best = before - last.cost, last.cost, min(best, last, key=attrgetter("cost"))
            # In the first rounds a front or a peak also leaves neighbours' residuals alike.
            is_spent = _is_spent(task, last, gain, best, turn)
            if may_be_rough and (turn >= 2 or is_spent) and is_rough(best):
                best, may_be_rough = min(best, _with_texture(task, best), key=attrgetter("cost")), False
                is_spent = _is_spent(task, last, gain, best, turn)
            if is_spent:
                break
    # Outliers were kept from shaping the priors. Those of a skewed target now count again.
    noise = best.noise.keeping_the_mean(best.residuals)
    yield best if noise is best.noise else best.reweighted(noise)
