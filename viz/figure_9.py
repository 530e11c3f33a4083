"""Training on sin(1/x), the set of section E.3, the paper's way."""

import page

from lagtri import LagRegressor, datasets, viz

x, y = datasets.paper("B")[:2]
model = LagRegressor(128, refinement="count", solver="adam").fit(x, y)
figure = page.new(11, 2.9)
for ax, epoch in zip(figure.subplots(1, 4, sharey=True), (1, 2, 4, 32), strict=True):
    viz.plot_fit(model.path_[epoch - 1], x, y, ax=ax).set_title(f"epoch {epoch}")
    page.log_x(ax)
    ax.label_outer()
page.save(figure, "figure_9")
viz.animate_training(model, x, y, frames=12).save(page.FOLDER / "training.gif")
