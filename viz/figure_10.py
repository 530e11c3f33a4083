"""Training on the spherical harmonic Y₄², which has two outputs."""

import page

from lagtri import LagRegressor, datasets, viz

data = datasets.paper("E4")
model = LagRegressor(1024, refinement="count", solver="adam", learning_rate=0.01).fit(*data[:2])
figure = page.new(11, 3.3)
axes = figure.subplots(2, 4, sharex=True, sharey=True)
for output, part in enumerate(("real", "imaginary")):
    for ax, epoch in zip(axes[output], (1, 2, 4, 32), strict=True):
        viz.plot_fit(
            model.path_[epoch - 1], output=output, mesh=False, limits=(-0.45, 0.45), colorbar=False, ax=ax
        )
        ax.set(title=f"{part} part, epoch {epoch}", xlabel="azimuth", ylabel="polar angle")
        ax.label_outer()
figure.colorbar(axes[0, 0].images[0], ax=axes, label="model output", shrink=0.9)
page.save(figure, "figure_10")
