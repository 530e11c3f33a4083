"""Plots in matplotlib. Each takes `ax=`, returns the Axes, and never calls `show()`."""

from .animate import Gif, animate_refinement, animate_training, animate_vcycle
from .basis import plot_basis
from .errors import plot_convergence, plot_errors, plot_residuals
from .fit import plot_fit, plot_slice
from .knots import plot_knots, plot_vcycle
from .mesh import plot_mesh
from .terms import plot_terms
lazy from .explorer import Explorer, explore

__all__ = [
    "Explorer",
    "Gif",
    "animate_refinement",
    "animate_training",
    "animate_vcycle",
    "explore",
    "plot_basis",
    "plot_convergence",
    "plot_errors",
    "plot_fit",
    "plot_knots",
    "plot_mesh",
    "plot_residuals",
    "plot_slice",
    "plot_terms",
    "plot_vcycle",
]
