"""An island with a lake, and an islet: a mesh of the land, then refined toward where people live."""

import numpy as np
import shapely

from lagtri import meshing, viz

angle = np.linspace(0, 2 * np.pi, 120, endpoint=False)
radius = 1 + 0.2 * np.sin(3 * angle) + 0.08 * np.sin(11 * angle)
island = shapely.Polygon(np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]))
land = (island - shapely.Point(-0.2, 0.1).buffer(0.3, 6)) | shapely.Point(1.6, -0.6).buffer(0.25, 6)

mesh = meshing.from_polygon(land, 500)
homes = np.random.default_rng(0).normal([0.5, 0.3], 0.15, (800, 2))
fine = meshing.multiscale(homes, 750, start=mesh)
print(meshing.summary(fine, homes))
viz.plot_mesh(fine, homes).figure.savefig("islands.png", dpi=150)
