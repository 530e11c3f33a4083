"""The plots that no figure of the paper shows, and the explorer."""

import numpy as np
import page
import pandas as pd
import shapely
import trimesh

from lagtri import LagClassifier, LagRegressor, meshing, viz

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

figure, own = page.new(12, 5.6), np.random.default_rng(1)
axes = figure.subplots(2, 3).ravel()
x = pd.DataFrame(own.normal(0, 4, (4000, 2)), columns=["east, km", "north, km"])
x["area, m²"], x["age"] = own.lognormal(4.5, 0.4, len(x)), own.uniform(0, 120, len(x))
x["kind"] = own.choice(["flat", "terrace", "villa"], len(x))
logs = (
    0.8 * np.log(x["area, m²"])
    + 0.3 * np.cos(x.age / 20)
    + x.kind.map({"flat": 0, "terrace": 0.1, "villa": 0.4})
)
logs += 0.5 * np.sin(x["east, km"] / 2.5) * np.tanh(x["north, km"]) + own.normal(8, 0.2, len(x))
x.loc[:200, "age"] = np.nan
viz.plot_terms(LagRegressor().fit(x, np.exp(logs).rename("price")), ax=axes[[0, 1, 3, 4]])
x = own.uniform(-1, 1, (1500, 2))
turns = np.arctan2(*x.T) / (2 * np.pi) + 0.6 * np.hypot(*x.T) + own.normal(0, 0.04, len(x))
y = np.array(["ash", "elm", "oak"])[(3 * turns % 3).astype(int)]
viz.plot_fit(LagClassifier().fit(x, y), x, y, ax=axes[2])
viz.plot_fit(LagClassifier().fit(x[:, :1], y), x[:, :1], y, ax=axes[5])
page.save(figure, "terms")

x = rng.uniform(-1, 1, (5000, 2))
radius, angle = np.hypot(*x.T), np.arctan2(*x.T)
explorer = viz.explore(
    x, np.tanh(18 * (0.55 + 0.15 * np.sin(5 * angle) - radius)) + rng.normal(0, 0.05, len(x)), show=False
)
explorer.state.choose_automatically()
explorer.point_at([0.1, 0.6])
explorer.settle()
explorer.figure.savefig(page.FOLDER / "explorer.png", dpi=100)
