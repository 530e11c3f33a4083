"""Refine a grid along a front, carrying nodal values over exactly."""

import numpy as np

from lagtri import meshing, viz

mesh = meshing.grid(np.linspace(-1, 1, 9), np.linspace(-1, 1, 9))
level = np.hypot(*mesh.points.T) - 0.6
for _ in range(6):
    crossed = np.ptp(np.sign(level[mesh.simplices]), axis=1) > 0
    mesh = meshing.refine(mesh, crossed)
    level = mesh.history.transfer(level)
print(meshing.summary(mesh))
viz.plot_mesh(mesh).figure.savefig("front.png", dpi=150)
