"""The explorer's panel of held-out error against node count."""

from typing import Any

import numpy as np

from ..style import DATA_COLOR, FIT_COLOR, label, log_scale
from .panel import Panels, outgrown
from .state import State


class ErrorPanel(Panels):
    def __init__(self, axes: dict[str, Any]) -> None:
        super().__init__(axes, "errors")
        self.curve = self._line("errors", marker="o", color=DATA_COLOR, markersize=3)
        self.current = self._line("errors", marker="o", color=FIT_COLOR, markersize=7)
        log_scale(ax := axes["errors"], "x", "y")
        ax.set(xlim=(1, 2), ylim=(1e-300, 2e-300))
        label(ax, ["nodes", "held-out RMSE"])

    def show(self, state: State, is_complete: bool) -> None:
        """Until the new errors are all known, the old ones stay, paled."""
        ax, nodes, error = self.axes["errors"], state.setting.shown_mesh.n_nodes, state.error
        self.curve.set_alpha(1 if is_complete else 0.3)
        self.current.set_alpha(0.3 if error is None else 1)
        self.titles["errors"].set_text("Held-out RMSE " + ("..." if error is None else f"{error:.4g}"))
        if error is not None:
            self.current.set_data([nodes], [error])
        if is_complete:
            self.curve.set_data(*zip(*sorted(state.errors.items()), strict=True))
            ax.set_xlim(0.8 * state.node_range[0], 1.25 * max(state.node_range[1], nodes))
            logs = np.log(np.clip([*state.errors.values(), error], 1e-300, None))
            low, high = logs.min() - 0.05, logs.max() + 0.05
            if outgrown(tuple(np.log(ax.get_ylim())), low, high):
                ax.set_ylim(np.exp([low - 0.1 * (high - low), high + 0.1 * (high - low)]))
