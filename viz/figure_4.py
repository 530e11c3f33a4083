"""A kernel machine and a network, each with one setting for noise and for many frequencies, and lagtri."""

import numpy as np
import page
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from lagtri import LagRegressor, datasets, viz

# The kernel is as narrow as set B needs.
PEERS = {
    "SVR": (SVR(gamma=1000, C=10, epsilon=0.02), "#009e73"),
    "MLP": (MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=500, random_state=0), "#cc79a7"),
}

figure = page.new(11, 5.6)
for (top, bottom), name in zip(figure.subplots(2, 3, sharex="col", sharey="col").T, "ABC", strict=True):
    data = datasets.paper(name)
    x, y, line = data.x_train, data.y_train, np.sort(data.x_train, axis=0)
    top.plot(x, y, ".", color="#0072b2", alpha=0.25, markersize=1.5)
    for peer, (regressor, color) in PEERS.items():
        model = make_pipeline(StandardScaler(), regressor).fit(x, y)
        score = model.score(data.x_test, data.y_test)
        top.plot(line, model.predict(line), color=color, linewidth=1.2, label=f"{peer} {score:.3f}")
    top.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0, fontsize="small"
    )
    top.set(title=f"Set {name}, test R²:", ylabel="y")

    model = LagRegressor().fit(x, y)
    viz.plot_fit(model, x, y, mesh=False, ax=bottom).set_title(
        f"lagtri {model.score(data.x_test, data.y_test):.3f}"
    )
    if name != "A":
        page.log_x(bottom)
page.save(figure, "figure_4")
