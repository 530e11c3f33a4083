"""The plots that no figure of the paper shows, and the explorer."""

import numpy as np
import page
import pandas as pd
import shapely
import trimesh

from lagtri import LagRegressor, meshing, viz

rng = np.random.default_rng(0)
figure = page.new(11, 3.3)
x = rng.normal(size=(4000, 2)) * [1, 0.7]
viz.plot_mesh(meshing.multiscale(x, 200), x, color="occupancy", ax=figure.add_subplot(131))
plate = shapely.box(0, 0, 3, 2.4) - shapely.Point(1, 1).buffer(0.5)
viz.plot_mesh(meshing.from_polygon(plate, 400), color="quality", ax=figure.add_subplot(132))
viz.plot_mesh(meshing.from_solid(trimesh.creation.icosphere(3)), ax=figure.add_subplot(133, projection="3d"))
page.save(figure, "meshes")

figure = page.new(11, 6.4)
axes = figure.subplots(2, 3).ravel()
x = pd.DataFrame(rng.uniform(-1, 1, (12_000, 2)), columns=["east, km", "north, km"])
y = pd.Series(np.tanh(25 * (np.hypot(*x.to_numpy().T) - 0.6)) + rng.normal(0, 0.1, len(x)), name="height, m")
model = LagRegressor().fit(x[:10_000], y[:10_000])
viz.plot_fit(model, x, y, ax=axes[0]).set_title("plot_fit")
viz.plot_residuals(model, x[10_000:], y[10_000:], ax=axes[1]).set_title("plot_residuals")
viz.plot_errors(model, x[10_000:], y[10_000:], ax=axes[2]).set_title("plot_errors")

x = pd.DataFrame(rng.random((5000, 3)), columns=["dose", "age", "mass"])
model = LagRegressor().fit(
    x, (np.sin(6 * x.dose * x.age) + x.mass + rng.normal(0, 0.3, len(x))).rename("effect")
)
viz.plot_slice(model, ["dose", "age"], {"mass": 0.2}, ax=axes[3])
viz.plot_slice(model, "dose", {"age": 0.9}, ax=axes[4])
few = rng.uniform(0, 6, (150, 1))
noisy = np.sin(few[:, 0]) + rng.normal(0, 0.3, len(few))
viz.plot_fit(LagRegressor(16).fit(few, noisy), few, noisy, ax=axes[5])
page.save(figure, "fits")

x = rng.uniform(-1, 1, (5000, 2))
radius, angle = np.hypot(*x.T), np.arctan2(*x.T)
explorer = viz.explore(
    x, np.tanh(18 * (0.55 + 0.15 * np.sin(5 * angle) - radius)) + rng.normal(0, 0.05, len(x)), show=False
)
explorer.state.choose_automatically()
explorer.point_at([0.1, 0.6])
explorer.settle()
explorer.figure.savefig(page.FOLDER / "explorer.png", dpi=100)
