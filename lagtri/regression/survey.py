"""The fit for rough fields, such as surveys and prices: a node at every row, and an even stiffness.

Their residuals are correlated and heavy-tailed, which misleads generalised cross-validation, so held-out rows
decide here.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from .._inputs import Floats
from ..elements import Field
from ..meshing import delaunay
from ..meshing.extent import axis_scales, bounding_box
from .adaptive import first_solution
from .penalised import Problem
from .samples import Fit, Samples

_ROWS = range(500, 300_001)
_BUSY = 0.08  # degrees of freedom a row, from which a field counts as rough
_HELD_OUT = 6  # one row in so many
_STEP = 3.0  # between smoothings
_LIGHT = -2  # the first power of the step to try


def is_rough(samples: Samples, fit: Fit) -> bool:
    count, dim = samples.x.shape
    return dim == 2 and count in _ROWS and fit.order < 3 and fit.freedom > min(_BUSY * count, 5000)


def _problem(samples: Samples) -> Problem:
    box = np.array(bounding_box(samples.x))
    rescale = bool(np.ptp(box, axis=0).max() > 3 * np.ptp(box, axis=0).min())
    return Problem(delaunay(samples.x, rescale=rescale), axis_scales(box, rescale), samples)


def survey_fit(samples: Samples, rival: Callable[[Samples], Fit]) -> Fit | None:
    """None unless it predicts held-out rows better than the `rival` way of fitting."""
    held_out = np.random.default_rng(0).permutation(len(samples.x)) % _HELD_OUT == 0
    train, test = samples.take(~held_out), samples.take(held_out)
    try:
        problem = _problem(train)
    except ValueError:  # the rows lie in a line
        return None

    def errors_of(fit: Fit) -> Floats:
        predicted = Field(fit.mesh, fit.values)(test.x)
        return ((predicted - test.y) ** 2).mean(axis=1) * test.weights / test.weights.mean()

    @cache
    def errors(order: int, level: int) -> Floats:
        return errors_of(first_solution(problem, order, _STEP**level).fit)

    def best_level(order: int, level: int) -> int:
        for step in (1, -1):
            while abs(level + step) < 7 and _is_clearly_less(
                errors(order, level + step), errors(order, level)
            ):
                level += step
        return level

    order, level = 1, best_level(1, _LIGHT)
    if level > _LIGHT:  # with less smoothing than that, both orders interpolate
        order, level = min((1, level), (2, best_level(2, level + 1)), key=lambda pair: errors(*pair).mean())
    score = errors(order, level).mean()
    if not score < errors_of(rival(train)).mean():
        return None
    return first_solution(_problem(samples), order, _STEP**level).fit._replace(score=score)


def _is_clearly_less(one: Floats, other: Floats) -> bool:
    """By two standard errors. A few wild rows can make up most of a sum of squares."""
    return (other - one).mean() > 2 * (other - one).std() / np.sqrt(len(one))
