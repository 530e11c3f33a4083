"""Choose the fit: which kind of mesh, how fine, and which penalty."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._inputs import Floats
from .._progress import Report
from ..meshing import Mesh, grid, multiscale
from ..meshing.extent import axis_scales, data_scales
from ..meshing.multiscale import bulk_box, roomy_box
from . import adaptive, smooth
from .axes import linear_axes, warped_axes
from .noise import noise_levels
from .penalised import Problem, Solution
from .samples import Fit, Samples
from .survey import is_rough, survey_fit

PILOT_DIMS = 4
_PILOT_ROWS = 20_000
_FEW_ROWS = 30  # too few to tell how the noise varies
# By dimension, from 1 to 6.
_PILOT_MODES = 80, 240, 300, 300
_MORE_MODES = 160, 640, 600, 600
_FIRST_NODES = 33, 81, 125, 81, 32, 64
_GRID_CELLS_PER_ROW = 2, 4, 8, 14
_USUAL_NODES = 20_000, 40_000, 8000, 3000, 800, 500
_ROWS_PER_NODE = 2, 3, 6, 5, 20, 20
_PATIENCE = 400  # nodes
_MAX_GRID_CELLS = 10**6
_MAX_STRETCH = 12  # of the cells along an axis that the target barely follows


class Settings(NamedTuple):
    """None leaves a choice to the data."""

    n_nodes: int | None = None
    smoothing: float | None = None
    order: int | None = None
    by_count: bool = False  # Algorithm 1 in place of refinement by residuals
    start: Mesh | None = None


class Outcome(NamedTuple):
    best: Fit
    path: list[Fit]
    samples: Samples  # with the weights that were used


def _node_budget(rows: int, dim: int) -> int:
    """Fewer rows a node while solving is cheap, and more as it gets costly."""
    ample = rows / _ROWS_PER_NODE[dim - 1]
    nodes = ample if ample < 1500 or dim == 1 else 1500 * (ample / 1500) ** (0.8 if dim == 2 else 0.45)
    return int(np.clip(nodes, 2**dim, _USUAL_NODES[dim - 1]))


def search(given: Samples, settings: Settings, report: Report) -> Outcome:
    """Refine a mesh. If nothing is set, the fits for smooth targets and for rough ones compete with that."""
    samples, box, pilot = given, np.array(roomy_box(given.x)), None
    if box.shape[1] <= PILOT_DIMS and not settings.by_count and settings.smoothing is None:
        report(0.02, "learning the noise")
        samples, pilot = _learn_noise(given, box)
    best, path = _adapt(samples, settings, box, pilot, report)
    if pilot is None or settings != Settings():
        return Outcome(best, path, samples)

    report(0.8, "trying other meshes")
    rival = _smooth_rival(samples, pilot, best)
    if rival is None and is_rough(given, best):
        rival = survey_fit(given, lambda some: _adapt(some, settings, box, pilot, lambda *_: None)[0])
        samples = samples if rival is None else given
    return Outcome(rival or best, [*path, rival._replace(spread=None)] if rival else path, samples)


def _adapt(
    samples: Samples, settings: Settings, box: Floats, pilot: smooth.Pilot | None, report: Report
) -> tuple[Fit, list[Fit]]:
    """The fit on a refined mesh, and the fits on the way to it."""
    rival = pilot.score if pilot is not None and settings == Settings() else np.inf
    # In 3-D and 4-D each round is costly, and it takes a local feature to overtake the pilot.
    patience = _PATIENCE if pilot is not None and box.shape[1] > 2 and _has_missed_nothing(pilot) else np.inf
    path = []
    for solution in _refine(samples, settings, box, pilot):
        path.append(solution.fit._replace(spread=None))
        report(0.1 + 0.5 * solution.fit.mesh.n_nodes / _wanted_nodes(samples, settings), "refining the mesh")
        if solution.fit.mesh.n_nodes > patience and solution.fit.score > rival:
            return solution.fit, path
    report(0.6, "choosing the penalty")
    best = _tuned(solution, settings, rival).fit
    return best, [*path[:-1], best._replace(spread=None)]


def _has_missed_nothing(pilot: smooth.Pilot) -> bool:
    return not pilot.is_saturated and np.abs(pilot.residuals).max() < 6 * pilot.residuals.std()


def _smooth_rival(samples: Samples, pilot: smooth.Pilot, best: Fit) -> Fit | None:
    dim = samples.x.shape[1]
    # A refined fit of a few times the pilot's parameters is what more modes would do better, as for a chirp.
    busy_everywhere = dim < 3 and best.order == 3 and 2.5 < best.freedom / len(pilot.modes) < 8
    if pilot.is_saturated and (busy_everywhere or _may_win(pilot, best)):
        some = samples.at_most(_PILOT_ROWS)
        pilot = smooth.pilot_fit(some, pilot.axes, min(_MORE_MODES[dim - 1], len(some.x) // 2 + 8), pilot)
    if not _may_win(pilot, best):
        return None
    cells = min(_GRID_CELLS_PER_ROW[dim - 1] * max(len(samples.x), 1000), _MAX_GRID_CELLS)
    fit = smooth.smooth_fit(samples, pilot, cells)
    return fit if fit.score <= best.score else None


def _may_win(pilot: smooth.Pilot, rival: Fit) -> bool:
    """A pilot on some of the rows can do better on all."""
    return not pilot.score >= rival.score * (1 + 2 * pilot.result.hat.trace() / len(pilot.residuals))


def _learn_noise(samples: Samples, box: Floats) -> tuple[Samples, smooth.Pilot]:
    """The rows, weighted by their noise if that is uneven, and a pilot on them."""
    some = samples.at_most(_PILOT_ROWS)
    modes = min(_PILOT_MODES[box.shape[1] - 1], max(len(some.x) // 2, 8))
    choices = linear_axes(bulk_box(some.x, box)), warped_axes(some.x, box)
    pilot = min(
        (smooth.pilot_fit(some, axes, modes) for axes in choices if axes), key=lambda pilot: pilot.score
    )
    levels = noise_levels(some, pilot, samples.x) if len(some.x) > _FEW_ROWS else None
    if levels is None:
        return samples, pilot
    weights = samples.weights / levels**2
    samples = samples._replace(weights=weights * (samples.size / weights.sum()))
    return samples, smooth.pilot_fit(samples.at_most(_PILOT_ROWS), pilot.axes, modes, pilot)


def _wanted_nodes(samples: Samples, settings: Settings) -> int:
    given = settings.start.n_nodes if settings.start else 0
    return settings.n_nodes or given + _node_budget(*samples.x.shape)


def counted_mesh(samples: Samples, settings: Settings) -> Mesh:
    """Algorithm 1."""
    start: Any = settings.start or "box"
    return multiscale(samples.x, _wanted_nodes(samples, settings), weights=samples.weights, start=start)


def _refine(
    samples: Samples, settings: Settings, box: Floats, pilot: smooth.Pilot | None
) -> Iterator[Solution]:
    n_nodes, dim = _wanted_nodes(samples, settings), box.shape[1]
    scales, first = data_scales(samples.x, box), min(_FIRST_NODES[dim - 1], n_nodes)
    if settings.start is not None:
        scales = axis_scales(settings.start.bounds)
    if settings.by_count:
        mesh: Mesh = counted_mesh(samples, settings)
    elif settings.start is not None:
        mesh = settings.start
    elif pilot is None or pilot.axes.spans.max() > 1 or (scales != box[1] - box[0]).any():  # long tails
        mesh = multiscale(samples.at_most(_PILOT_ROWS, keep_extremes=True).x, first)
    else:
        fineness = smooth.roughness(pilot) ** 0.25
        fineness = (fineness / fineness.max()).clip(1 / _MAX_STRETCH)
        mesh, scales = _grid_of(box, fineness, first), scales / fineness
    solution = adaptive.first_solution(
        Problem(mesh, scales, samples), settings.order or 2, settings.smoothing
    )
    yield solution
    yield from adaptive.refine(solution, n_nodes, settings.n_nodes is not None, settings.smoothing)


def _grid_of(box: Floats, fineness: Floats, most: int) -> Mesh:
    """The finest grid of at most so many nodes, with segments [d] in proportion to `fineness`."""
    segments = np.ones(len(fineness), np.intp)
    while True:
        finer = segments + np.eye(len(segments), dtype=np.intp)[np.argmin(segments / fineness)]
        if math.prod(finer + 1) > most:
            return grid(*map(np.linspace, *box, segments + 1, strict=True))
        segments = finer


def _tuned(solution: Solution, settings: Settings, rival: float) -> Solution:
    """Settle the stiffness, and try other orders unless they have no hope against a rival's score."""
    samples = solution.problem.samples
    if solution.fit.score > rival * (1 + solution.fit.freedom / samples.size):
        return solution
    best = adaptive.polished(solution, 0 if settings.smoothing is not None else 4 if settings.by_count else 1)
    if settings.order is not None or settings.smoothing is not None:
        return best
    for order in (3, 1) if samples.x.shape[1] < 4 else (1,):
        other = adaptive.with_order(best, order)
        if other.fit.score < best.fit.score:
            return other
    return best
