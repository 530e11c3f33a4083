"""Fill a ring with tetrahedra, and export its surface coloured by a field."""

import trimesh

from lagtri import meshing, viz

mesh = meshing.from_solid(trimesh.creation.torus(1, 0.4, major_sections=36, minor_sections=16), 1500)
print(f"{mesh}, volume off by {mesh.volume_error:+.2%}")
meshing.to_trimesh(mesh, mesh.points[:, 0]).export("solid.glb")
viz.plot_mesh(mesh).figure.savefig("solid.png", dpi=150)
