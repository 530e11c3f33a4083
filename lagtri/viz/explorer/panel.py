"""What the explorer's panels share. Their artists are made once for each data set, and then only updated."""

from typing import Any

import numpy as np

from ..._inputs import Floats


def outgrown(limits: tuple[float, float], low: float, high: float) -> bool:
    """New limits cost a full drawing and make the picture jump, so they are set only when clearly needed."""
    return low < limits[0] or high > limits[1] or high - low < (limits[1] - limits[0]) / 2.5


def view_of(ax: Any) -> Floats:
    """The box [2, 2] that Axes show."""
    return np.sort(np.column_stack([ax.get_xlim(), ax.get_ylim()]), axis=0)


class Panels:
    """Some Axes, cleared. `artists` are the changing ones, in the order of drawing."""

    def __init__(self, axes: dict[str, Any], *names: str) -> None:
        self.axes, self.artists = axes, list[Any]()
        self.titles = {}
        for name in names:
            ax = axes[name]
            ax.clear()
            ax.tick_params(labelsize=8, labelleft=True)
            self.titles[name] = self._keep(
                ax.text(1, 1.02, "", transform=ax.transAxes, ha="right", va="bottom")
            )

    def _keep(self, artist: Any) -> Any:
        artist.set_animated(True)
        self.artists.append(artist)
        return artist

    def _line(self, name: str, **style: Any) -> Any:
        return self._keep(self.axes[name].plot([], [], **style)[0])
