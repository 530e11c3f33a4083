"""The equation of section E.5: its solution for one test row, the model's, and the gap between them."""

import numpy as np
import page

from lagtri import LagRegressor, datasets

data = datasets.paper("E5")
model = LagRegressor(256, smoothing=0, refinement="count").fit(data.x_train, data.y_train)
errors = model.predict(data.x_test) - data.y_test
row = np.abs(errors).max(axis=1).argsort()[len(errors) // 2]
(alpha, beta), gap = data.x_test[row], np.abs(errors[row]).max()
exact = data.y_test[row] - beta

figure = page.new(11, 3.2)
figure.suptitle(
    f"The test row with the median error: \N{GREEK SMALL LETTER ALPHA} = {alpha:.2f}, β = {beta:.2f}"
)
shared = {"vmin": exact.min(), "vmax": exact.max()}
panels = {
    "solution, less β": (exact, shared),
    "model, less β": (exact + errors[row], shared),
    "model less solution": (errors[row], {"cmap": "RdBu_r", "vmin": -gap, "vmax": gap}),
}
for ax, (name, (values, look)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
    side = np.linspace(0, 1, 33)
    figure.colorbar(
        ax.pcolormesh(side, side, values.reshape(33, 33).T, shading="gouraud", **look), label=name
    )
    ax.set(xlabel="x", ylabel="y", aspect="equal")
page.save(figure, "figure_11")
