"""Training on the noisy set of section E.2, the paper's way."""

import page

from lagtri import LagRegressor, datasets, viz

x, y = datasets.paper("E2")[:2]
model = LagRegressor(32, refinement="count", solver="adam", learning_rate=0.03).fit(x, y)
figure = page.new(11, 2.9)
for ax, epoch in zip(figure.subplots(1, 4, sharey=True), (1, 2, 4, 32), strict=True):
    viz.plot_fit(model.path_[epoch - 1], x, y, ax=ax).set_title(f"epoch {epoch}")
    ax.label_outer()
page.save(figure, "figure_8")
