"""Each public function, module and command, with inputs of any size, for everything.py."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import shapely
import torch
import trimesh

import lagtri
from lagtri import meshing, scattered, viz

Setup = Callable[[int], Callable[[], object]]  # from a size to the call that is timed
CASES: dict[str, tuple[int, int, Setup]] = {}  # the small and the large size


def case(name: str, small: int, large: int, setup: Setup) -> None:
    CASES[name] = small, large, setup


def points(count: int, dim: int = 2) -> np.ndarray:
    rng = np.random.default_rng(count)
    return 1000 + rng.normal(size=(7, dim))[rng.integers(7, size=count)] + rng.laplace(0, 0.3, (count, dim))


def rows(count: int, dim: int = 2) -> tuple[np.ndarray, np.ndarray]:
    x = points(count, dim)
    return x, np.tanh(4 * np.sin(x - 1000).sum(axis=1)) + np.random.default_rng(0).normal(0, 0.1, count)


def mesh_of(nodes: int, dim: int = 2) -> lagtri.Mesh:
    return meshing.delaunay(points(nodes, dim))


def coast(corners: int) -> shapely.Polygon:
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, corners, endpoint=False)
    waves = np.fft.irfft(rng.normal(size=corners // 2) / np.arange(1, corners // 2 + 1) ** 1.7, corners)
    radii = 1 + 0.15 * waves / waves.std()
    return shapely.Polygon(radii[:, None] * np.c_[np.cos(angles), np.sin(angles)])


def fitted(count: int, dim: int = 2, **options: object) -> lagtri.LagRegressor:
    return lagtri.LagRegressor(**options).fit(*rows(count, dim))


def tensor(count: int, dim: int = 2) -> torch.Tensor:
    return torch.from_numpy(points(count, dim))


def step(layer: torch.nn.Module, x: torch.Tensor, moves_knots: bool = False) -> Callable[[], None]:
    optimiser = torch.optim.SGD([p for p in layer.parameters() if p.requires_grad], 0.01)
    vcycle = lagtri.VCycle(layer, optimiser, every=1) if moves_knots else None

    def call() -> None:
        optimiser.zero_grad()
        (losses := (layer(x) - 1).square()).mean().backward()
        optimiser.step()
        if vcycle:
            vcycle.step(losses)

    return call


def hats(count: int, **options: bool) -> tuple[torch.nn.Module, torch.Tensor]:
    x = (tensor(count, 50) - 1000).float()
    return lagtri.HatLinear(50, 10, 20, **options).fit_knots(x), x


def classifier(count: int) -> Callable[[], object]:
    model, x = torch.nn.Sequential(torch.nn.Linear(300, 10)), torch.randn(count, 300)
    return lambda: (lagtri.adapt(model, x), lagtri.remove_adapter(model))


def drawn(plot: Callable[..., object], *args: object, **options: object) -> Callable[[], None]:
    def call() -> None:
        plot(*args, **options).figure.canvas.draw()
        plt.close("all")

    return call


def written(nodes: int, ending: str) -> Path:
    mesh = mesh_of(nodes)
    meshing.write(lagtri.Mesh(mesh.points - 1000, mesh.simplices), path := Path(f"mesh{ending}"))
    return path


def saved(model: object) -> str:
    model.save("model.lagtri")
    return "model.lagtri"


def table(count: int, name: str = "rows.csv", **options: str) -> str:
    x, y = rows(count)
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "c": y, "run": np.arange(count) // 100})
    frame.round(6).to_csv(name, index=False, **options)
    return name


def command(*words: object) -> Callable[[], object]:
    line = [str(Path(sys.executable).with_name("lagtri")), *" ".join(map(str, words)).split()]
    return partial(subprocess.run, line, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def interpolator(count: int, model: torch.nn.Module) -> Callable[[], object]:
    x, y = rows(count + 100)
    with torch.no_grad():  # the time does not depend on the weights, but an untrained model is refused
        for parameter in model.parameters():
            parameter += 1e-3
    return partial(model.predict, (x[:100] - 1000) / 4, y[:100], (x[100:] - 1000) / 4)


def fields(count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(zip(*(np.array_split(part, count // 500) for part in rows(count)), strict=True))


K, M = 1000, 1_000_000
case("`Mesh`, nodes", 100, 100 * K, lambda n: partial(lagtri.Mesh, (m := mesh_of(n)).points, m.simplices))
case(
    "`multiscale`, points; a tenth as nodes",
    K,
    M // 2,
    lambda n: partial(meshing.multiscale, points(n), n // 10),
)
case("`delaunay`, points", 100, 100 * K, lambda n: partial(meshing.delaunay, points(n)))
case("`delaunay` in 3-D", 100, 20 * K, lambda n: partial(meshing.delaunay, points(n, 3)))
case("`grid`, nodes", 100, 200 * K, lambda n: partial(meshing.grid, *[range(round(n**0.5))] * 2))
case("`from_polygon`, corners", 100, 15 * K, lambda n: partial(meshing.from_polygon, coast(n)))
case(
    "`from_solid`, nodes",
    2 * K,
    10 * K,
    lambda n: partial(meshing.from_solid, trimesh.creation.torus(1, 0.4), n),
)
case("`refine`, nodes", 100, 30 * K, lambda n: partial(meshing.refine, mesh_of(n)))
case(
    "`summary`, nodes and points", 100, 100 * K, lambda n: partial(meshing.summary, mesh_of(n), points(n + 1))
)
case("`to_trimesh`, nodes", 100, 100 * K, lambda n: partial(meshing.to_trimesh, mesh_of(n), np.ones(n)))
for ending in ".vtu", ".msh", ".mesh", ".npz", ".obj", ".stl":
    case(
        f"`write` {ending}, nodes",
        100,
        30 * K,
        lambda n, e=ending: partial(meshing.write, meshing.read(written(n, e)), f"copy{e}"),
    )
    case(f"`read` {ending}, nodes", 100, 30 * K, lambda n, e=ending: partial(meshing.read, written(n, e)))
case(
    "`interpolate`, queries",
    100,
    M,
    lambda n: partial(lagtri.interpolate, mesh_of(9 * K), np.ones(9 * K), points(n)),
)
case(
    "`griddata`, points and queries",
    100,
    100 * K,
    lambda n: partial(lagtri.griddata, *rows(n), points(n + 1)),
)
case("`LagEncoder`, queries", 100, 20 * K, lambda n: partial(lagtri.LagEncoder(mesh_of(500)), tensor(n)))
case(
    "`design_matrix`, queries",
    100,
    M,
    lambda n: partial(lagtri.LagEncoder(mesh_of(500)).design_matrix, tensor(n)),
)
case("`LagLinear` step, queries", 100, M, lambda n: step(lagtri.LagLinear(mesh_of(9 * K), 4), tensor(n)))
case(
    "`learn_nodes` step, nodes",
    100,
    20 * K,
    lambda n: step(lagtri.LagLinear(mesh_of(n), 1, learn_nodes=True), tensor(n + 1)),
)
case("`HatEncoder`, rows", 100, 20 * K, lambda n: partial(lagtri.HatEncoder(50, 20), hats(n)[1]))
case("`fit_knots`, rows", 100, 100 * K, lambda n: partial(lagtri.HatEncoder(50, 20).fit_knots, points(n, 50)))
case("`HatLinear` step, rows", 100, 100 * K, lambda n: step(*hats(n, learn_knots=True)))
case("`VCycle` step with a move, rows", 100, 20 * K, lambda n: step(*hats(n), moves_knots=True))
case("`adapt`, samples", 100, 10 * K, classifier)
case("`LagAdapter` step, rows", 100, 20 * K, lambda n: step(lagtri.LagAdapter(300, 10), torch.randn(n, 300)))
for dim in 1, 2, 3, 4:
    case(
        f"`LagRegressor.fit` in {dim}-D, rows",
        200,
        50 * K,
        lambda n, d=dim: partial(lagtri.LagRegressor().fit, *rows(n, d)),
    )
case("`LagRegressor.fit`, 20 columns", 200, 5 * K, lambda n: partial(lagtri.LagRegressor().fit, *rows(n, 20)))
case(
    "`LagRegressor.fit`, Huber",
    200,
    20 * K,
    lambda n: partial(lagtri.LagRegressor(loss="huber").fit, *rows(n)),
)
case("`predict` with errors, rows", 100, M, lambda n: partial(fitted(9 * K).predict, points(n), True))
case("`predict_slope`, rows", 100, M, lambda n: partial(fitted(9 * K).predict_slope, points(n)))
case(
    "`save` and `load`, nodes",
    100,
    3 * K,
    lambda n: partial(
        lambda model: lagtri.load(saved(model)), fitted(9 * K, n_nodes=n, refinement="count", smoothing=1)
    ),
)
case("`plot_mesh`, nodes", 100, 50 * K, lambda n: drawn(viz.plot_mesh, mesh_of(n), points(n)))
case("`plot_basis`, nodes", 100, 50 * K, lambda n: drawn(viz.plot_basis, mesh_of(n), 0))
for plot in viz.plot_fit, viz.plot_residuals, viz.plot_errors:
    case(f"`{plot.__name__}`, rows", 100, 300 * K, lambda n, p=plot: drawn(p, fitted(5 * K), *rows(n)))
case(
    "`animate_refinement`, nodes",
    100,
    5 * K,
    lambda n: partial(viz.animate_refinement, meshing.multiscale(x := points(10 * n), n), x, frames=10),
)
case("`explore`, rows", 200, 20 * K, lambda n: drawn(viz.explore, *rows(n), show=False))
for source in scattered.perlin, scattered.d10, scattered.mathit:
    case(f"`{source.__name__}`, tasks", 10, K, lambda n, s=source: partial(s, n))
case("`tfrd`, tasks", 2, 100, lambda n: partial(scattered.tfrd, n))
case("`from_fields`, points", K, 200 * K, lambda n: partial(scattered.from_fields, fields(n)))
case("`NIERT.predict`, targets", 100, 20 * K, lambda n: interpolator(n, scattered.NIERT(2, 1)))
case("`HINT.predict`, targets", 100, 20 * K, lambda n: interpolator(n, scattered.HINT(2, 1)))
case(
    "the same with the kernel block",
    100,
    20 * K,
    lambda n: interpolator(n, scattered.HINT(2, 1, kernel=True)),
)
case(
    "`train`, one step; tasks",
    2,
    32,
    lambda n: partial(scattered.train, scattered.HINT(2, 1, kernel=True), scattered.perlin, 1, batch_size=n),
)
case(
    "`lagtri fit`, rows",
    200,
    100 * K,
    lambda n: command("fit", table(n), "--x a,b --y c --out m.lagtri --plot m.png"),
)
case(
    "`lagtri predict`, rows",
    200,
    300 * K,
    lambda n: command("predict", saved(fitted(K)), table(n), "--x a,b --out p.csv"),
)
case(
    "the same with decimal commas",
    200,
    300 * K,
    lambda n: command("predict", saved(fitted(K)), table(n, sep=";", decimal=","), "--x a,b --out p.csv"),
)
case("`lagtri mesh`, rows", 200, 100 * K, lambda n: command("mesh", table(n), "--x a,b --out m.vtu"))
case(
    "`lagtri train`, two steps; rows",
    K,
    100 * K,
    lambda n: command("train", table(n), "--x a,b --y c --field run --steps 2 --out m.lagtri"),
)
case(
    "`lagtri interpolate`, targets",
    200,
    20 * K,
    lambda n: command(
        "interpolate",
        saved(scattered.HINT(2, 1, kernel=True)),
        table(100, "seen.csv"),
        table(n),
        "--x a,b --y c --out p.csv",
    ),
)
