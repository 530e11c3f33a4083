"""The look that all plots share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..meshing import Mesh

DATA_COLOR, FIT_COLOR, MESH_COLOR = "#0072b2", "#d55e00", "#222222"  # told apart with any colour vision


def axes_for(ax: Any, projection: str | None = None) -> Any:
    """`ax`, or new Axes in a figure of their own."""
    if ax is None:
        import matplotlib.pyplot as plt

        return plt.figure(layout="constrained").add_subplot(projection=projection)
    if projection and ax.name != projection:
        raise ValueError(f'this plot needs Axes made with projection="{projection}"')
    return ax


def input_names(x: Any, dim: int) -> list[str]:
    if hasattr(x, "columns"):
        return [str(name) for name in x.columns]
    return ["x"] if dim == 1 else [f"x{j + 1}" for j in range(dim)]


def label(ax: Any, names: Sequence[str]) -> None:
    """Name the axes in order. Names are shown as typed, `$` included."""
    for axis, name in zip("xyz", names, strict=False):
        getattr(ax, f"set_{axis}label")(name, parse_math=False, usetex=False)


def proportions(mesh: Mesh) -> Any:
    """The sides of the mesh's box, or None if they differ so much that they seem to be in different units."""
    width = np.ptp(mesh.bounds, axis=0)
    return width if width.max() <= 6 * width.min() else None


def frame(ax: Any, mesh: Mesh) -> None:
    """Fit 2-D Axes round a mesh."""
    ax.set_aspect("auto" if proportions(mesh) is None else "equal")
    ax.ticklabel_format(useOffset=False, scilimits=(-4, 8))  # map coordinates stay whole
    ax.locator_params("x", nbins=6)
    ax.margins(0.01)
    ax.autoscale_view()


def dots(count: int) -> dict[str, Any]:
    """Line properties for `count` points: smaller as they grow in number."""
    size = float(np.clip(120 / np.sqrt(count), 0.7, 4))
    return {
        "linestyle": "",
        "marker": "o",
        "markersize": size,
        "markeredgewidth": 0,
        "rasterized": count > 5000,
    }
