"""Algorithm 1 as it refines a mesh toward the data, and Algorithm 2 as it moves knots toward a front."""

import page
import torch

import lagtri
from lagtri import datasets, meshing, viz

figure = page.new(11, 5.4)
left, right = figure.subfigures(1, 2, width_ratios=(1, 1.05))
x = datasets.paper("B2").x_train[:3000]
mesh = meshing.multiscale(x, 256)
for ax, n_nodes in zip(left.subplots(2, 2, sharex=True, sharey=True).flat, (4, 16, 64, 256), strict=True):
    viz.plot_mesh(mesh.history.mesh_at(n_nodes), x, ax=ax).set_title(f"{n_nodes} nodes")
    ax.label_outer()

torch.manual_seed(0)
layer = lagtri.HatLinear(1, 1, 16)
optimiser = torch.optim.Adam(layer.parameters(), lr=0.05)
vcycle = lagtri.VCycle(layer, optimiser, record=True)
for batch in torch.rand(800, 256, 1):
    losses = (layer(batch) - torch.tanh(50 * (batch - 0.7))).square()
    optimiser.zero_grad()
    losses.mean().backward()
    optimiser.step()
    vcycle.step(losses)
top, bottom = right.subplots(2, sharex=True, height_ratios=(1, 1.6))
viz.plot_fit(layer, ax=top).set(title="the fit to tanh 50(x - 0.7)", xlabel="")
viz.plot_vcycle(vcycle, ax=bottom).set_xlabel("x")
page.save(figure, "figure_7")

viz.animate_refinement(mesh, x, frames=20).save(page.FOLDER / "refinement.gif")
viz.animate_vcycle(vcycle).save(page.FOLDER / "vcycle.gif")
