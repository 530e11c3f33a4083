"""Plots in matplotlib. Each takes `ax=`, returns the Axes, and never calls `show()`."""

from .fit import plot_fit
from .mesh import plot_mesh

__all__ = ["plot_fit", "plot_mesh"]
