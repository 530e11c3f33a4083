"""A function and its approximation by ten hats, and two tents on a mesh."""

import numpy as np
import page
import shapely

from lagtri import meshing, viz


def target(x: np.ndarray) -> np.ndarray:
    return 2.2 + 0.6 * np.sin(12 * x**2.5) + 0.5 * x


figure = page.new(9, 3.4)
left, right = figure.add_subplot(121), figure.add_subplot(122, projection="3d")
line, x = meshing.grid([0, 0.2, 0.44, 0.54, 0.66, 0.73, 0.83, 0.88, 0.96, 1]), np.linspace(0, 1, 300)
viz.plot_mesh(line, ax=left)
left.plot(x, target(x), color="#0072b2", label="F")
left.plot(
    line.points, target(line.points), "o--", color="#d55e00", markersize=4, label="sum of weighted hats"
)
left.set(ylim=(0, 3.9), ylabel="value")
left.legend(loc="upper left", frameon=False, ncols=2)

disc = meshing.from_polygon(shapely.Point(0, 0).buffer(1, quad_segs=3), 22)
viz.plot_basis(disc, np.linalg.norm(disc.points, axis=1).argsort()[:2], ax=right)
page.save(figure, "figure_1")
