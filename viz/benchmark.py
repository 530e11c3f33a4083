"""Time large plots, and the explorer's updates from a mouse event to the finished picture."""

import sys
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "kernels"))

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backend_bases import MouseEvent
from timing import best_time, print_row

from lagtri import LagRegressor, meshing, viz

matplotlib.use("Agg")
rng = np.random.default_rng(0)


def plots() -> None:
    x = rng.normal(size=(1_000_000, 2))
    y = np.sin(2 * x).prod(axis=1) + rng.normal(0, 0.1, len(x))
    fine = meshing.multiscale(x, 100_500)
    scattered = meshing.delaunay(x[:100_100])
    model = LagRegressor(1000, 1).fit(x, y)
    curve, solid = LagRegressor(100, 1).fit(x[:, :1], y), meshing.delaunay(rng.random((30_000, 3)))
    calls: dict[str, Callable] = {
        f"`plot_mesh`, {scattered.n_cells:,} triangles": lambda: viz.plot_mesh(scattered),
        f"`plot_mesh`, {fine.n_cells:,} triangles over a million points": lambda: viz.plot_mesh(fine, x),
        "the same, coloured by occupancy": lambda: viz.plot_mesh(fine, x, color="occupancy"),
        f"`plot_mesh`, {solid.n_cells:,} tetrahedra": lambda: viz.plot_mesh(solid),
        "`plot_fit`, a million points in 1-D": lambda: viz.plot_fit(curve, x[:, :1], y),
        "`plot_fit`, a million points in 2-D": lambda: viz.plot_fit(model, x, y),
        "`plot_residuals`, the same": lambda: viz.plot_residuals(model, x, y),
    }
    print_row("Plot", "Seconds", header=True)
    for number, (name, call) in enumerate(calls.items()):
        print_row(name, f"{best_time(lambda call=call: call().figure.canvas.draw(), 2):.2f}")
        if len(sys.argv) > 1:
            plt.savefig(Path(sys.argv[1], f"large_{number}.png"))
        plt.close("all")


def updates(dataset: str, share: float) -> tuple[int, list[float]]:
    """The slowest of ten events of each kind, with the nodes slider that far along."""
    explorer = viz.explore(dataset=dataset, show=False)
    canvas, sliders, fit = explorer.figure.canvas, explorer.sliders, explorer.axes["fit"]

    def send(kind: str, place: np.ndarray) -> None:
        canvas.callbacks.process(f"{kind}_event", MouseEvent(f"{kind}_event", canvas, *place, button=1))

    def slowest(kind: str, places: np.ndarray, press: bool = True) -> float:
        if press:
            send("button_press", places[0])
        seconds = max(best_time(lambda place=place: send(kind, place), 1) for place in places[1:])
        send("button_release", (0, 0))
        return seconds

    def track(ax: plt.Axes, first: float, last: float) -> np.ndarray:
        return ax.transAxes.transform([(along, 0.5) for along in np.linspace(first, last, 11)])

    canvas.draw()
    times = [slowest("motion_notify", track(sliders["nodes"].ax, share - 0.05, share))]
    nodes = explorer.model.mesh_.n_nodes
    times += [
        slowest("motion_notify", track(sliders[name].ax, 0.2, 0.5)) for name in ("smoothing", "added noise")
    ]
    times.append(slowest("motion_notify", track(fit, 0.1, 0.9), press=False))
    middle = fit.transData.transform(np.append(explorer.model.mesh_.points[4], 0)[:2])
    times.append(slowest("motion_notify", middle + np.arange(11)[:, None]))

    def click(place: np.ndarray) -> None:
        send("button_press", place)
        send("button_release", place)

    times.append(max(best_time(lambda place=place: click(place), 1) for place in track(fit, 0.2, 0.8)))
    plt.close("all")
    return nodes, times


if __name__ == "__main__":
    updates("A2", 0.3), updates("E2", 0.3)  # compiles
    print_row(
        "Milliseconds, 5,000 rows", "Nodes", "Smoothing", "Noise", "Point", "Drag", "Click", header=True
    )
    for dataset, dim in (("E2", 1), ("A2", 2)):
        for share in (0.6, 0.999):
            nodes, times = updates(dataset, share)
            print_row(f"{dim}-D, {nodes:,} nodes", *(f"{1e3 * seconds:.0f}" for seconds in times))
    plots()
