"""What the figure scripts share: one look, and where their pictures go."""

import os
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parent.parent
FOLDER = Path(os.environ.get("LAGTRI_FIGURES", ROOT / "docs" / "figures"))

matplotlib.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 9,
        "axes.titlelocation": "left",
        "figure.constrained_layout.wspace": 0.05,
    }
)


def new(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def save(figure: Figure, name: str, dpi: int = 110) -> None:
    figure.savefig(FOLDER / f"{name}.png", dpi=dpi, bbox_inches="tight")


def log_x(ax: Axes) -> None:
    """For the sets on 1/x from 2 to 50."""
    ax.set_xscale("log")
    ax.set_xticks([0.02, 0.05, 0.1, 0.2, 0.5], ["0.02", "0.05", "0.1", "0.2", "0.5"])
    ax.set_xticks([], minor=True)
