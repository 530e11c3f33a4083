"""A mesh, three of its basis functions, and the plane that a fit has over one cell."""

import numpy as np
import page

import lagtri
from lagtri import meshing, viz

mesh = meshing.multiscale(np.random.default_rng(1).random((500, 2)), 25)
figure = page.new(11, 3.7)
viz.plot_mesh(mesh, numbers=True, ax=figure.add_subplot(131))
viz.plot_basis(mesh, [11, 12, 4], ax=figure.add_subplot(132, projection="3d")).set_title(
    "basis functions of nodes 11, 12 and 4"
)

# Three rows in a cell determine its three weights, so the fit passes through them.
corners = mesh.points[mesh.simplices[10]]
cell, x, y = lagtri.Mesh(corners, [[0, 1, 2]]), (0.15 + 0.55 * np.eye(3)) @ corners, np.array([0.5, 0.8, 0.6])
weights = np.linalg.solve(lagtri.interpolate(cell, np.eye(3), x), y)
ax = figure.add_subplot(133, projection="3d", computed_zorder=False)
for height, color in ((np.zeros(3), "0.85"), (weights, "#e69f00")):
    ax.plot_trisurf(*corners.T, height, color=color, edgecolor="0.1", linewidth=0.5, shade=False, alpha=0.8)
ax.stem(*x.T, y, linefmt="k:", markerfmt="C0o", basefmt=" ")
ax.set(xlabel="x1", ylabel="x2", zlabel="y", title="the fit over one cell, through three rows")
ax.set_box_aspect((1, 1, 0.7), zoom=0.85)
ax.locator_params(nbins=3)
page.save(figure, "figure_6")
