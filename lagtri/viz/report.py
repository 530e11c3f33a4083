"""The pictures that the command line writes, and that a mesh shows in Jupyter."""

import io
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .._files import write_atomically
from ..meshing import Mesh
from .fit import plot_fit
from .mesh import plot_mesh
from .style import AS_TYPED
from .terms import plot_terms

_SHOWN_TERMS = 11


def picture_format(path: Path) -> str:
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in ("png", "svg", "pdf", "jpg", "jpeg", "webp", "tif", "tiff"):
        raise ValueError(f"{path} needs the ending of a picture format, such as .png, .svg or .pdf")
    return suffix


def write_fit_picture(path: Path, model: Any, x: Any, y: Any, title: str) -> None:
    """The fit and, for two inputs, its mesh over the data beside it; or the main terms of more inputs."""
    if len(model.terms_) > 1 and model.n_features_in_ > 2:
        count = min(len(model.terms_), _SHOWN_TERMS) + 1
        figure = Figure(figsize=(14.4, 0.3 + 2.9 * (rows := -(-count // 4))), layout="constrained")
        first, *rest = (figure.add_subplot(rows, 4, i + 1) for i in range(count))
        plot_fit(model, x, y, ax=first)
        plot_terms(model, ax=rest)
        return _save(figure, path, title)
    mesh = model.mesh_
    is_map = len(model.terms_) == 1 and mesh.dim == 2
    figure = Figure(
        figsize=(13, 6.2) if is_map else (9, 5 if model.n_features_in_ != 2 else 7), layout="constrained"
    )
    if is_map:
        left, right = figure.subplots(1, 2)
        plot_mesh(mesh, x, ax=left).set_title(f"{len(x):,} points, and a mesh of {mesh.n_nodes:,} nodes")
        plot_fit(model, x, y, ax=right).set_title("the fit, greyed far from the data")
        left.set_aspect(right.get_aspect())
    else:
        plot_fit(model, x, y, ax=figure.subplots())
    _save(figure, path, title)


def _mesh_figure(mesh: Mesh, x: Any, width: float) -> Figure:
    figure = Figure(figsize=(width, width * (0.45 if mesh.dim == 1 else 0.9)), layout="constrained")
    plot_mesh(mesh, x, ax=figure.add_subplot(projection="3d" if mesh.dim == 3 else None))
    return figure


def write_mesh_picture(path: Path, mesh: Mesh, x: Any, name: str) -> None:
    _save(_mesh_figure(mesh, x, 9), path, f"{name}: {mesh.n_nodes:,} nodes, {mesh.n_cells:,} cells")


def thumbnail(mesh: Mesh) -> bytes:
    return _encoded(_mesh_figure(mesh, None, 5), repr(mesh), "png", 100)


def _encoded(figure: Figure, title: str, kind: str, dpi: int) -> bytes:
    figure.suptitle(title, **AS_TYPED)
    figure.savefig(content := io.BytesIO(), format=kind, dpi=dpi)
    return content.getvalue()


def _save(figure: Figure, path: Path, title: str) -> None:
    write_atomically(path, _encoded(figure, title, picture_format(path), 150))
