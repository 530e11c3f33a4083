"""Figures 2 to 5 of the HINT supplement: one test task, and each method's result and error.

experiments/interpolators.py draws them, since it has the trained models.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import page
import torch
from families import FAMILIES

from lagtri import meshing, scattered, viz
from lagtri.scattered import Tasks

SHOWN = "Thin-plate RBF", "Tuned GP", "NIERT", "HINT", "HINT, kernel block"
NAMES = {"mathit": "Mathit", "perlin": "Perlin", "tfrd-adlet": "TFRD ADlet", "ptv": "PTV, first component"}


def _typical_task(family: str, yardstick: Callable[[Tasks], torch.Tensor]) -> Tasks:
    """Of some test tasks with many targets, the one at the upper quartile of the tuned GP's error."""
    draw = {"mathit": partial(scattered.mathit, test=True), "perlin": scattered.perlin}.get(family)
    tasks = draw(24, 1, targets=6000) if draw else FAMILIES[family].tests().popitem()[1]
    order = tasks.errors(yardstick(tasks)).argsort()
    return tasks.take([int(order[3 * len(order) // 4])])


def draw_error_maps(family: str, methods: dict[str, Callable[[Tasks], torch.Tensor]]) -> None:
    if family not in NAMES:
        return
    task = _typical_task(family, methods["Tuned GP"])
    is_real = task.y_target[0, :, 0].isfinite()
    mesh = meshing.delaunay(task.x_target[0, is_real])
    truth, *results = (
        values[0, is_real, 0].numpy()[mesh.input_of_node]
        for values in (task.y_target, *(methods[name](task) for name in SHOWN))
    )
    figure = page.new(12, 6 if family == "ptv" else 4.7)
    figure.suptitle(f"{NAMES[family]}: the test task at the upper quartile of the tuned GP's error")
    top, bottom = figure.subplots(2, 1 + len(SHOWN), sharex=True, sharey=True)
    look, limits = {"mesh": False, "colorbar": False}, (truth.min(), truth.max())
    reach = np.percentile(np.abs(np.array(results) - truth), 99)
    for ax, name, values in zip(top, ("truth", *SHOWN), (truth, *results), strict=True):
        viz.plot_fit((mesh, values), limits=limits, ax=ax, **look).set_title(name)
    bottom[0].scatter(*task.x_obs[0].T, c=task.y_obs[0, :, 0], s=9, vmin=limits[0], vmax=limits[1])
    bottom[0].set(title="observed", xlabel="x1", ylabel="x2", aspect="equal")
    for ax, values in zip(bottom[1:], results, strict=True):
        viz.plot_fit((mesh, values - truth), limits=(-reach, reach), ax=ax, **look)
        ax.images[0].set_cmap("RdBu_r")
        ax.set_title(f"MSE {np.mean((values - truth) ** 2):.1e}")
    for row, label in ((top, "value"), (bottom, "result less truth")):
        figure.colorbar(row[1].images[0], ax=row, label=label, shrink=0.9, pad=0.01)
        for ax in row:
            ax.label_outer()
            ax.locator_params(nbins=3)
    page.save(figure, f"errors_{family.split('-')[0]}", 100)
