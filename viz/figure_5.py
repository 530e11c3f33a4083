"""Without noise, the mean squared error falls as the fourth power of the cell size."""

import numpy as np
import page

from lagtri import LagRegressor, viz

rng, figure = np.random.default_rng(0), page.new(9, 3.6)
CASES = {
    "y = sin(1/x)": (1 / rng.uniform(2, 50, (60_000, 1)), lambda x: np.sin(1 / x[:, 0]), (64, 1024)),
    "y = sin 2πx₁ + sin 2πx₂": (
        rng.random((60_000, 2)),
        lambda x: np.sin(2 * np.pi * x).sum(axis=1),
        (64, 2048),
    ),
}
for ax, (name, (x, target, nodes)) in zip(figure.subplots(1, 2), CASES.items(), strict=True):
    sizes, errors, (train, test) = [], [], np.split(x, [50_000])
    for n_nodes in np.geomspace(*nodes, 32).round().astype(int):
        model = LagRegressor(n_nodes, smoothing=0, refinement="count").fit(train, target(train))
        sizes.append(model.mesh_.n_cells ** (-1 / x.shape[1]))
        errors.append(np.mean((model.predict(test) - target(test)) ** 2))
    size = "1 / cells" if x.shape[1] == 1 else "1 / √cells"
    viz.plot_convergence(sizes, errors, ax=ax).set(
        title=name, xlabel=f"h = {size}", ylabel="test mean squared error"
    )
page.save(figure, "figure_5")
