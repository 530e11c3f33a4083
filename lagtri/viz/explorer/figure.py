"""A figure that draws its axes, ticks and buttons once, and after that only what changes."""

from collections.abc import Callable
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.image import AxesImage


class LayeredFigure(Figure):
    """Blitting within `draw`, so that a plain `draw_idle` is quick in any window and in ipympl.

    The back end merges calls of `draw_idle`. So work that is left to `prepare` is done once for a burst of
    events, on the latest state.
    """

    explorer: Any = None  # the figure keeps it alive, since matplotlib's callbacks do not
    # It brings the changing artists up to date, and gives them.
    prepare: Callable[[], list[Artist]] | None = None
    _still: tuple[Any, Any] = (None, None)

    def forget_background(self) -> None:
        self._still = None, None

    def draw(self, renderer: Any) -> None:
        changing = self.prepare() if self.prepare else []
        if self.canvas.is_saving():
            super().draw(renderer)
            return
        if not hasattr(renderer, "copy_from_bbox") or self._still[0] != self._view():
            # matplotlib leaves out animated artists, except for images.
            images = [artist for artist in changing if isinstance(artist, AxesImage)]
            for image in images:
                image.set_visible(False)
            super().draw(renderer)
            for image in images:
                image.set_visible(True)
            if hasattr(renderer, "copy_from_bbox"):
                self._still = self._view(), renderer.copy_from_bbox(self.bbox)
        else:
            renderer.restore_region(self._still[1])
        for artist in changing:
            artist.draw(renderer)
        self.stale = False

    def _view(self) -> tuple:
        return self.bbox.bounds, [(ax.bbox.bounds, ax.viewLim.bounds) for ax in self.axes if ax.axison]
