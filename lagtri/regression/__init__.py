"""Regression on a mesh by penalised least squares."""

from .estimator import LagRegressor, load
from .options import AdditiveWarning

__all__ = ["AdditiveWarning", "LagRegressor", "load"]
