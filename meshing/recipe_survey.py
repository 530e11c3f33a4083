"""Survey points in UTM metres, some of them repeated: a Delaunay mesh, and the heights for ParaView."""

import numpy as np

from lagtri import meshing, viz

rng = np.random.default_rng(0)
local = rng.normal(0, 20, (600, 2)).round()
heights = np.hypot(*local.T) / 10 + rng.normal(0, 0.1, len(local))

mesh = meshing.delaunay(local + np.array([512_000, 5_403_000]))
print(f"{len(local)} points give {mesh}")
meshing.write(mesh, "survey.vtu", {"height": heights[mesh.input_of_node]})
viz.plot_mesh(mesh).figure.savefig("survey.png", dpi=150)
