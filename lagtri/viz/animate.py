"""Animations, as GIF."""

import base64
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image

from .._files import FilePath, write_atomically
from .._inputs import as_size
from ..meshing import Mesh
from .errors import stages_of
from .fit import plot_fit
from .function import Function
from .knots import plot_knots, recorded_cycles
from .mesh import plot_mesh

_FRAME_MS, _LAST_FRAME_MS = 250, 2000


class Gif:
    """An animation that plays in Jupyter. `frames` are its pictures, as Pillow images."""

    def __init__(self, frames: list[Image.Image]) -> None:
        self.frames = frames

    def _encoded(self) -> bytes:
        file, pauses = io.BytesIO(), [_FRAME_MS] * (len(self.frames) - 1) + [_LAST_FRAME_MS]
        self.frames[0].save(
            file, "GIF", save_all=True, append_images=self.frames[1:], duration=pauses, loop=0
        )
        return file.getvalue()

    def save(self, path: FilePath) -> None:
        """Write it, atomically."""
        if Path(path).suffix.lower() != ".gif":
            raise ValueError(f"{path} must end in .gif")
        write_atomically(path, self._encoded())

    def _repr_html_(self) -> str:
        return f'<img src="data:image/gif;base64,{base64.b64encode(self._encoded()).decode()}">'


def _film(steps: Sequence[Any], draw: Callable[[Any, Any], str], projection: str | None = None) -> Gif:
    """`draw(step, ax)` returns the title. All frames get the layout and the limits of the last."""
    figure = Figure((6.4, 4.8), 100, layout="constrained")
    canvas, frames, view = FigureCanvasAgg(figure), [], dict[str, Any]()
    for step in reversed(steps):
        figure.clear()
        ax = figure.add_subplot(projection=projection)
        ax.set_title(draw(step, ax), loc="left")
        ax.set(**view)
        canvas.draw()
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
        view = {"position": ax.get_position(original=True), "xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
        figure.set_layout_engine("none")
    return Gif(frames[::-1])


def _spaced(first: int, last: int, frames: int) -> list[int]:
    """Whole numbers from 1 up, closer together at first, where most changes."""
    frames = as_size(frames, "frames", 2, 10_000)
    everything = range(first, last + 1)
    return list(
        everything
        if len(everything) <= frames
        else np.unique(np.geomspace(first, last, frames).round().astype(int))
    )


def _film_fits(
    model: Any, x: Any, y: Any, output: int | str, frames: int, title: Callable[[int, Function], str]
) -> Gif:
    stages = stages_of(model)
    last = Function(stages[-1], x, y, output)
    limits = last.limits() or (last.fields[0].values.min(), last.fields[0].values.max())

    def draw(number: int, ax: Any) -> str:
        plot_fit(stages[number - 1], x, y, output=output, limits=limits, ax=ax)
        return title(number, Function(stages[number - 1], None, None, output))

    return _film(_spaced(1, len(stages), frames), draw)


def animate_refinement(
    source: Any,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    output: int | str = 0,
    frames: int = 30,
) -> Gif:
    """A mesh from `multiscale` or `refine` as it grew over the points x, or a regressor's fits to x and y."""
    if not isinstance(source, Mesh):
        return _film_fits(
            source, x, y, output, frames, lambda _, fit: f"{fit.fields[0].basis.n_nodes:,} nodes"
        )
    history: Any = getattr(source, "history", None)
    if history is None:
        raise ValueError("this mesh has no history: it must come from multiscale or refine")

    def draw(n_nodes: int, ax: Any) -> str:
        plot_mesh(history.mesh_at(n_nodes), x, ax=ax)
        return f"{n_nodes:,} nodes"

    return _film(
        _spaced(history.sizes[0], history.sizes[-1], frames), draw, "3d" if source.dim == 3 else None
    )


def animate_training(
    model: Any,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    output: int | str = 0,
    frames: int = 30,
) -> Gif:
    """The epochs of a `LagRegressor(solver="adam")` or `"sgd"`, or a list of copies of a layer."""
    if getattr(model, "solver", None) == "direct":
        raise ValueError('a direct fit has no epochs: use animate_refinement, or solver="adam"')
    return _film_fits(model, x, y, output, frames, lambda epoch, _: f"epoch {epoch}")


def animate_vcycle(vcycle: Any, feature: int = 0, *, layer: int = 0, frames: int = 30) -> Gif:
    """One feature's knots and histogram in the cycles of a `VCycle(record=True)`."""
    cycles = recorded_cycles(vcycle, feature, layer)
    top = 1.05 * max(density.max() for _, density in cycles)

    def draw(number: int, ax: Any) -> str:
        plot_knots(vcycle, feature, cycle=number - 1, layer=layer, ax=ax).set_ylim(0, top)
        return f"cycle {number - 1}"

    return _film(_spaced(1, len(cycles), frames), draw)
