"""The pictures that the command line writes."""

import io
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .._files import write_atomically
from ..meshing import Mesh
from .fit import plot_fit
from .mesh import plot_mesh


def picture_format(path: Path) -> str:
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in ("png", "svg", "pdf", "jpg", "jpeg", "webp", "tif", "tiff"):
        raise ValueError(f"{path} needs the ending of a picture format, such as .png, .svg or .pdf")
    return suffix


def write_fit_picture(path: Path, model: Any, x: Any, y: Any, title: str) -> None:
    """The fit of a LagRegressor and, for two inputs, its mesh over the data beside it."""
    mesh = model.mesh_
    is_map = mesh is not None and mesh.dim == 2
    figure = Figure(figsize=(13, 6.2) if is_map else (9, 5), layout="constrained")
    if is_map:
        left, right = figure.subplots(1, 2)
        plot_mesh(mesh, x, ax=left).set_title(f"{len(x):,} points, and a mesh of {mesh.n_nodes:,} nodes")
        plot_fit(model, x, y, ax=right).set_title("the fit, greyed far from the data")
    else:
        plot_fit(model, x, y, ax=figure.subplots())
    _save(figure, path, title)


def write_mesh_picture(path: Path, mesh: Mesh, x: Any, name: str) -> None:
    figure = Figure(figsize=(9, 4 if mesh.dim == 1 else 8), layout="constrained")
    plot_mesh(mesh, x, ax=figure.add_subplot(projection="3d" if mesh.dim == 3 else None))
    _save(figure, path, f"{name}: {mesh.n_nodes:,} nodes, {mesh.n_cells:,} cells")


def _save(figure: Figure, path: Path, title: str) -> None:
    figure.suptitle(title, parse_math=False, usetex=False)
    content = io.BytesIO()
    figure.savefig(content, format=picture_format(path), dpi=150)
    write_atomically(path, content.getvalue())
